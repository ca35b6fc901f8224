name: dedupe

tables:
  abbreviations: abbreviations.csv
  street_words: street_words.csv
  events: events.csv

steps:
  - require: {name: complete, fields: [claim_id, policy, claim_type, postal_code, date_of_loss]}
  - filter: {field: address, apply: [upper, trim, {expand: abbreviations}], into: address_std}
  - label:
      field: phone
      into: phone_shape
      mode: character
      rules:
        - {label: D, builtin: digits}
        - {label: L, builtin: letters}
        - {label: S, builtin: spaces}
        - {label: P, builtin: punctuation}
  - label:
      field: reference
      into: reference_labels
      rules: [{label: BATCH, regex: 'B\d{4}'}]
  - classify: {field: address_std, classes: [street_words], into: address_pattern}
  - table_range:
      name: covered
      table: events
      keys: [claim_type, postal_code]
      value: date_of_loss
      start: start_date
      end: end_date
      as: date
      recode: [event]
  - duplicates: {name: repeated, keys: [policy, date_of_loss], within: 1h}

routes:
  dedupe.valid: valid
  dedupe.invalid: not valid
