tests:
  - name: A claim during a flood is covered, cleaned and given to a desk
    record: &claim
      claim_id: C-1
      claim_type: Home
      postal_code: 06103
      address: 12 North Alder Street
      date_of_loss: 15/03/2026
      amount: "8,200.00"
      contact: c1@example.com
      reported_at: 2026-03-16T09:00:00Z
    expect:
      routes: [claims.valid]
      warnings: []
      fields: {event: River flood, address_std: 12 N ALDER ST, amount: 8200, days_to_report: 1, desk: property}

  - name: A loss after the flood names the nearest event
    record: {<<: *claim, date_of_loss: 25/03/2026, reported_at: 2026-03-26T09:00:00Z}
    expect:
      errors: [{step: covered, code: out_of_range, table: events, line: 4}]

  - name: A date that does not exist gives one error
    record: {<<: *claim, date_of_loss: 31/02/2026}
    expect:
      errors: [{code: unparsable, field: date_of_loss}]

  - name: No email address is only a warning
    record: {<<: *claim, contact: n/a}
    expect:
      valid: true
      warnings: [{step: has_email}]

  - name: The same loss under another spelling of the address is a duplicate
    earlier: [*claim]
    record: {<<: *claim, claim_id: C-2, address: 12 n. alder st}
    expect:
      routes: [claims.invalid, claims.duplicates]
      fields: {earlier.0.record.claim_id: C-1}
