name: parcels
description: A stand-in for your own rule set. The depots are invented.

tables:
  depots: depots.csv

steps:
  - require: [parcel_id, depot]
  - table_range: {name: known_depot, table: depots, keys: [depot], recode: [region]}
  - duplicates: {name: scanned_twice, keys: [parcel_id, depot], within: 10m}
