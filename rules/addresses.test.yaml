# The addresses are invented.
tests:
  - name: An ordinary address is split, and each part stays as it was written
    record: {address: "412 N Quillwort St, Apt 4B, Avon, OH 44011"}
    expect:
      valid: true
      fields: {house: "412", street: N Quillwort St, unit: Apt 4B, city: Avon, state: OH, zip: "44011"}

  - name: With no commas, the street type ends the street and a direction in full starts the town
    record: {address: 90 tamarack ridge rd west lafayette in 47906-1234}
    expect:
      fields: {street: tamarack ridge rd, city: west lafayette, state: in, zip: 47906-1234}

  - name: CT is a court and a state
    record: {address: 7 Sorrel Ct Hartford CT 06103}
    expect:
      fields: {street: Sorrel Ct, city: Hartford, state: CT}

  - name: NE is a direction and a state
    record: {address: 7 Sorrel Ave NE Omaha NE 68102}
    expect:
      fields: {street: Sorrel Ave NE, city: Omaha, state: NE}

  - name: FL is a floor and a state
    record: {address: 7 Sorrel Ave 2nd Fl Miami FL 33101}
    expect:
      fields: {unit: 2nd Fl, city: Miami, state: FL}

  - name: A road's number belongs to the street
    record: {address: "2150 County Road 43 N, Eaton, Colorado 80615"}
    expect:
      fields: {house: "2150", street: County Road 43 N, state: Colorado}

  - name: A box needs no street
    record: {address: "P.O. Box 19, Tulsa, OK 74101"}
    expect:
      valid: true
      fields: {box: P.O. Box 19, city: Tulsa, zip: "74101"}

  - name: A recipient is set aside
    record: {address: "Accounts Payable, 88 1/2 W. Larkspur, 3rd Floor, St. Louis, MO 63101"}
    expect:
      fields: {other: Accounts Payable, house: 88 1/2, street: W. Larkspur, unit: 3rd Floor, city: St. Louis}

  - name: A ZIP that lost its leading zero is a warning
    record: {address: "31 Bayberry Lane, Billerica, MA 1821"}
    expect:
      valid: true
      warnings: [{step: whole_zip}]

  - name: With nothing to show where the street ends, it does not guess
    record: {address: 27 Quillwort Sorrel Tansy Creek CA}
    expect:
      errors: [{step: split, code: unhandled_pattern}]

  - name: A known town needs no comma or street type before it
    record: {address: 27 Quillwort Sorrel Walnut Creek CA}
    expect:
      fields: {street: Quillwort Sorrel, city: Walnut Creek}

  - name: A building after the street's type is no part of the street
    record: {address: "12 Elm Rd The Pines, Avon, OH 44011"}
    expect:
      fields: {street: Elm Rd, other: The Pines, city: Avon}
