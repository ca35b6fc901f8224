# Finds people who were entered more than once, through typing errors, gaps and fields in the wrong place.
# The columns are those of the FEBRL data sets. docs/duplicates.md explains the keys and the score.
name: people

steps:
  - require: [rec_id]
  - filter:
      fields: [given_name, surname, street_number, address_1, address_2, suburb, postcode, state, date_of_birth,
               soc_sec_id]
      apply: [trim, lower]

  - duplicates:
      name: same_person
      within: 90d
      remember: all
      # Two records are compared if any one key agrees, so no single slip hides a pair.
      keys:
        - [soc_sec_id]
        - [date_of_birth]
        - [given_name, surname]
        - [postcode, state]
        - [address_1, state]
        - [street_number, suburb]
        - [street_number, postcode]
        - [street_number, surname]
        - [street_number, given_name]
        - [surname, suburb]
      compare:
        id: {field: soc_sec_id, by: typo}
        born: {field: date_of_birth, by: typo}
        given: {field: given_name, by: typo}
        family: {field: surname, by: typo}
        given_swapped: {field: given_name, other: surname, by: typo}
        family_swapped: {field: surname, other: given_name, by: typo}
        house: {field: street_number, by: typo}
        street: {field: address_1, by: typo}
        building: {field: address_2, by: typo}
        street_swapped: {field: address_1, other: address_2, by: typo}
        building_swapped: {field: address_2, other: address_1, by: typo}
        town: {field: suburb, by: typo}
        code: {field: postcode, by: typo}
        region: {field: state, by: edit}
      # A household shares a surname and an address, so first something personal must agree.
      # Then each field scores for agreeing and against differing. A blank gives a null distance, which does neither.
      where: >
        (id <= 1 or born <= 1 or given <= 1 or given_swapped <= 1 or family_swapped <= 1)
        and 18*(id <= 1) - 3*(id > 2)
          + 9*(born == 0) + 5*(born <= 1) - 4*(born > 1)
          + 10*(street <= 2) - 3*(street > 3)
          + 9*(town <= 2) - 3*(town > 3)
          + 9*(building <= 2) - 3*(building > 3)
          + 5*(code == 0) + 3*(code <= 1) - 4*(code > 1)
          + 7*(family <= 1) + 1*(family == 2) - 2*(family > 2)
          + 7*(given <= 1) - 2*(given > 2)
          + 9*(given_swapped <= 1) + 9*(family_swapped <= 1)
          + 12*(street_swapped <= 2 or building_swapped <= 2)
          + 5*(house == 0) - 2*(house > 0)
          + 1*(region == 0) - 4*(region > 1)
          >= 14
      keep: [rec_id]
      into: earlier

routes:
  people.valid: {when: valid, original: true}
  people.invalid: not valid
  people.pairs: {for_each: earlier, fields: [rec_id, earlier]}
