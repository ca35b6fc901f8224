name: orders
description: Orders, with each line checked against a dated price list, and totals that add up. The data is invented.

tables:
  prices: tables/prices.csv

steps:
  - require: [order_id, ordered_at, items, total]
  - parse: {field: ordered_at, as: date, into: order_date}
  - parse: {field: total, as: number}
  - parse: {field: shipping, as: number}
  - check: {name: has_lines, that: len(items) > 0, message: The order has no lines}

  - group:
      for_each: items
      steps:
        - require: [items.sku, items.qty, items.price]
        - parse: {field: items.qty, as: integer}
        - parse: {field: items.price, as: number}
        - check: {name: quantity, that: items.qty > 0, message: The quantity is not above zero}
        - set: {field: items.list_price, to: null}  # only the price list may say
        - table_range:
            name: on_sale
            table: prices
            keys: {items.sku: sku}
            value: order_date
            start: valid_from
            end: valid_to
            as: date
            recode: {items.list_price: price}
        - check:
            name: list_price
            when: items.list_price is not None
            that: items.price == items.list_price
            message: Not the list price on the day of the order
        - set: {field: items.amount, to: items.qty * items.price}

  - check:
      name: adds_up
      that: total == sum(items.amount) + (shipping or 0)
      message: The total is not the sum of the lines and shipping

routes:
  orders.valid: valid
  orders.invalid: not valid
