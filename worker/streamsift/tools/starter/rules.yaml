# Checks parcel bookings. Try it with: streamsift run rules.yaml sample.jsonl
name: parcels

input:
  topic: parcels.raw
  time: booked_at

tables:
  services: services.csv

steps:
  - require: [parcel_id, service, kg, booked_at]
  - filter: {field: city, apply: [trim, upper]}
  - parse: {field: kg, as: number}
  - check: {name: has_weight, that: kg > 0, message: A parcel must weigh something}
  - table_range:
      name: carried
      table: services
      keys: [service]
      value: kg
      start: min_kg
      end: max_kg
      as: number
      recode: [band]
  - duplicates: {name: booked_twice, keys: [parcel_id], within: 1d}

routes:
  parcels.valid: valid
  parcels.invalid: not valid
