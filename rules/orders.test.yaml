tests:
  - name: An order at the prices of its day is valid
    record: &order
      order_id: O-1
      ordered_at: 2026-02-28T23:00:00Z
      items: [{sku: TEA-07, qty: 3, price: 4.1}, {sku: MUG-01, qty: 1, price: 8.50}]
      shipping: 2
      total: 22.80
    expect:
      routes: [orders.valid]
      fields: {items.0.amount: 12.3}

  - name: The old price fails on the day the new one starts, and the failure names the line
    record: {<<: *order, ordered_at: 2026-03-01T00:00:00Z}
    expect:
      errors: [{step: list_price, field: items.1.price}]

  - name: A total that is a cent out fails
    record: {<<: *order, total: 22.81}
    expect:
      errors: [{step: adds_up}]

  - name: A product that is no longer sold names its last row in the price list
    record: {<<: *order, items: [{sku: TIN-24, qty: 1, price: 12.99}], total: 14.99}
    expect:
      errors: [{step: on_sale, code: out_of_range, table: prices, line: 6}]

  - name: A quantity that cannot be read gives one error, and none about the total
    record: {<<: *order, items: [{sku: TEA-07, qty: some, price: 4.10}]}
    expect:
      errors: [{code: unparsable, field: items.0.qty}]

  - name: An order needs a line
    record: {<<: *order, items: [], total: 2}
    expect:
      errors: [{step: has_lines}]
