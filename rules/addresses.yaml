name: addresses
description: >
  Splits a free-text US address into house, street, unit, box, city, state and zip, each as it was written.
  A recipient or a building goes to `other`. What fits no pattern is invalid.

tables:
  words: tables/address_words.csv
  towns: tables/towns.csv

steps:
  - require: [address]
  - classify:
      name: split
      field: address
      # T street type   R numbered road   V PARK, HILL   D direction   W NORTH in full   U unit   B box   H ONE
      # S state code    N state name      C E F: CT, NE and FL         K OAK PARK   P SAN, FORT   Y USA   ~ comma
      classes: [us_address, towns, words]
      shapes: {Z: '\d{5}|\d{9}', O: '\d+(ST|ND|RD|TH)', A: '[AB]', L: '[A-Z]'}
      strip: ".'\""
      define:
        id: '^|Z|>|<|@|A|L|D|E'
        name: '+|K|P|N|S|V|H|A|L|W'
        word: '$name|D|E|Y|T|C|R|\&|-|/'
        other: '{$word...}:other'

        unit: '{{O U|F}|{U|F|#... [-] $id|+ [- $id] [A|L]}|U|{[A|L -] ^|>|<|@ [A|L]}}:unit'
        box: '{B... [U|#] $id [- $id] [A|L]}:box'
        more: '{[~|-] $unit|$box}...'

        before: '{{$name|D|T|Y|\&|/...}:other}|{{{U|#... $id}|{O U|F}}:unit}|$box|~...'
        house: '[$before] [#] {^|Z|>|<|@|H [<|A] [[-] ^ / ^] [- $id]}:house'
        route: '{[$word...] R|Y [-] $id}|{[D|W] T|L|S [-] $id}|{D|W ^ D|W}'
        typed: '$route|{$word|^|>|O|U|B [$word|^|O...] [U] T|C|R}'
        street: '{{$typed [[~] D|E]}|{$typed W}}:street'
        plain: '[D|E|W] +|K|N|V|O|L... T|C [[~] D|E]'
        untyped: '{[D|E|W] $word|^|>|O [$word...]}:street'
        bare: '{[D|E|W] $word|^|>|O [[$word...] +|K|V|A|L|D|E|W|T|R]}:street'  # does not end in a state

        town: '{[D|E|W] +|K|P|N|S|V|H|L [$name|-] [$name] [$name]}:city'
        city: '{~ [$other ~] {$word...}:city}|$town'
        last: '{{[* ~|^|>|<|Z]}:other $town}|{{*}:other {K}:city}'
        state: '[~] {S|N|C|E|F}:state'
        zip: '[~|-] {Z [[-] ^]}:zip'
        end: '$state [$zip|{{^}:zip}] [[~] Y...] [~]'
        partial: '{[~] {S|F}:state [$zip]}|{[[~] $town] [$zip] [~]}'
      patterns:
        - '$house {$typed [D|E|W]}:street [$more] {K}:city $end'                 # 12 Elm St East Santa Fe NM 87505
        - '$house $street [$more] $city $end'                                    # 12 N Elm St, Apt 4, Avon, OH 44011
        - '$house {$plain}:street {$name $name...}:other [$more] ~ $town $end'   # 12 Elm Rd The Pines, Avon, OH
        - '$house $untyped {$more $city}|{~ {$word...}:city} $end'               # 12 N Elm, Avon OH
        - '$house $street [$more] [~] {* ~|^|>|<|Z}:other $town $state $zip'     # 12 Elm St Gate 4 Avon OH 44011
        - '$house {$plain}:street {*}:other {K}:city $state $zip'                # 12 Elm St Attn Payroll Oak Park IL
        - '[$before] $box [$more] {$city $end}|$partial'                         # PO Box 9, Avon OH
        - '{*}:other $house $street [$more] $city $state $zip'                   # Office of Audit, 12 Elm St, Avon OH
        - '{*}:other $box $last $state $zip'                                     # Ref 71 PO Box 9 Avon OH 44011
        - '$house $untyped {K}:city $end'                                        # 12 N Elm Oak Park IL 60302
        - '$house {{[$word...] V|O}|{$word... D|E}}:street $town $state $zip'    # 12 Deer Run Avon Lake OH 44012
        - '$house $untyped {P|N [$name...]}:city $end'                           # 12 Camino Real San Mateo CA
        - '$house {[D|E|W] $name}:street {$name}:city $state $zip'               # 12 N Elm Avon OH 44011
        - '$house $street [$more] $partial'                                      # 12 N Elm St Avon
        - '$house $bare [$more] [~ $town] [~ $zip]'                              # 12 N Elm
        - '$house {$plain}:street [$more] ~ {*}:other $more'                     # 12 Elm St, Tower Place, Ste 4
        - '[$street|$other [$more] ~] $town {$state $zip}|{~ $end}'              # Elm St, Avon, OH 44011

  - check:
      name: whole_zip
      that: zip is None or matches(zip, "\d{5}([- ]?\d{4})?")
      message: The ZIP has too few or too many digits; a spreadsheet may have dropped a leading zero
      severity: warning
