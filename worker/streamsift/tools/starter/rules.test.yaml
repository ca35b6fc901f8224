# Run with: streamsift test rules.yaml
tests:
  - name: A light parcel is cleaned and banded
    record: &parcel {parcel_id: P-1, service: post, kg: "1.4", city: " leeds", booked_at: 2026-03-02T09:00:00Z}
    expect:
      routes: [parcels.valid]
      fields: {kg: 1.4, city: LEEDS, band: small}

  - name: The post takes nothing over 20 kg
    record: {<<: *parcel, kg: 31}
    expect:
      errors: [{step: carried, code: out_of_range}]

  - name: A second booking on the same day is refused
    earlier: [*parcel]
    record: {<<: *parcel, booked_at: 2026-03-02T17:00:00Z}
    expect:
      errors: [duplicate]
