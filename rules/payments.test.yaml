tests:
  - name: A payment gets the product of the longest range that fits
    record: &payment
      payment_id: P-1
      card: "9981254000002029"
      amount: 12.50
      currency: EUR
      paid_at: 2026-03-02T09:00:00Z
    expect:
      routes: [payments.valid]
      fields: {product: prepaid, card_last4: "2029"}

  - name: A wrong check digit gives one error
    record: {<<: *payment, card: "9981000000001011"}
    expect:
      routes: [payments.invalid]
      errors: [{step: luhn}]

  - name: A card in no range is rejected
    record: {<<: *payment, card: "9970000000005055"}
    expect:
      errors: [{step: bin, code: out_of_range}]

  - name: The same card and amount within two minutes is a repeat, however they are written
    earlier: [*payment]
    record: {<<: *payment, payment_id: P-2, card: 9981 2540 0000 2029, amount: "12.5", paid_at: 2026-03-02T09:02:00Z}
    expect:
      routes: [payments.invalid, payments.alerts]
      errors: [{step: repeat}]
      fields: {repeats.0.record.payment_id: P-1}

  - name: A second later it is not
    earlier: [*payment]
    record: {<<: *payment, payment_id: P-2, paid_at: 2026-03-02T09:02:01Z}
    expect:
      valid: true

  - name: The fifth payment in ten minutes passes
    earlier: [*payment, *payment, *payment, *payment]
    record: &later {<<: *payment, payment_id: P-6, paid_at: 2026-03-02T09:09:00Z}
    expect:
      valid: true

  - name: The sixth does not, even if the others were rejected as repeats
    earlier: [*payment, *payment, *payment, *payment, *payment]
    record: *later
    expect:
      routes: [payments.invalid, payments.alerts]
      errors: [{step: burst}]
