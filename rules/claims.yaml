name: claims
description: Insurance claims, checked against the storms on record and against each other. The data is invented.

input:
  topic: claims.raw
  time: reported_at

topics: ../topics/claims.yaml

tables:
  events: tables/events.csv
  streets: tables/streets.csv

steps:
  - require: [claim_id, claim_type, postal_code, date_of_loss, reported_at]
  - schema: schemas/claim.json
  - parse: {field: date_of_loss, as: date, format: DD/MM/YYYY}
  - parse: {field: amount, as: number}
  - set: {field: days_to_report, to: 'days(date(reported_at), date_of_loss)'}
  - check: {name: reported_after_loss, that: days_to_report >= 0, message: Reported before the loss}

  - filter: {field: address, apply: [trim, upper]}
  - classify: {field: address, classes: [streets], into: address_pattern, standard_into: address_std}
  - label:
      field: contact
      into: contact_kind
      rules:
        - {label: EMAIL, builtin: email}
        - {label: NONE, dictionary: [none, n/a, not given]}
  - check: {name: has_email, that: contact_kind == "EMAIL", severity: warning, message: No email address to reply to}

  - table_range:
      name: covered
      table: events
      keys: [claim_type, postal_code]
      value: date_of_loss
      start: start_date
      end: end_date
      as: date
      table_format: DD/MM/YYYY
      recode: [event]
  - python: {call: "claims_desk:desk", fields: [claim_type, amount], into: desk}

  - duplicates:
      name: same_claim
      keys: [postal_code, address_std, date_of_loss]
      within: 7d
      keep: [claim_id]
      into: earlier

routes:
  claims.valid: valid
  claims.invalid: not valid
  claims.duplicates: {for_each: earlier, fields: [claim_id, earlier]}
