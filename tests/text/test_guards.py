from functools import cache

import pytest

from streamsift.text.expansions import Expander
from streamsift.text.guards import built_in_expansions
from streamsift.text.lists import read_list


@cache
def expander(name):
    return Expander(built_in_expansions(name))


def expand(name, text):
    return expander(name).expand_all([text])[0]


def cases(table):
    """Each line is `text`, which must stay as it is, or `text => result`."""
    lines = [line.strip().partition(" => ") for line in table.strip().splitlines()]
    return pytest.mark.parametrize(("text", "result"), [(text, result or text) for text, _, result in lines])


@cases("""
    40 ST JAMES ST, ST PAUL MN 55101 => 40 SAINT JAMES STREET, SAINT PAUL MN 55101
    40 Elm St St. Mary's GA => 40 Elm Street Saint Mary's GA
    40 ELM ST LAWRENCE KS
    40 COURT ST => 40 COURT STREET
    40 W 45 ST => 40 WEST 45 STREET
    PORT ST LUCIE FL 34952 => PORT SAINT LUCIE FL 34952
    40 OLD ST RT 5 => 40 OLD ST ROUTE 5
    40 W 21 ST AVE => 40 WEST 21 ST AVENUE
    40 E 3 RD AVE => 40 EAST 3 RD AVENUE
    40 ELM AVE ST 300 => 40 ELM AVENUE ST 300
    RD 2 BOX 5
    RD. => ROAD
    AVE MARIA FL 34142
    Elm Dr => Elm Drive
    40 ELM DR AVON OH => 40 ELM DRIVE AVON OH
    40 DR KING BLVD => 40 DR KING BOULEVARD
    40 N DR KING BLVD => 40 N DR KING BOULEVARD
    C/O DR AMES
    40 ELM ST CLINIC DR AMES => 40 ELM STREET CLINIC DR AMES
    40 ELM CT, AVON, CT 06001 => 40 ELM COURT, AVON, CT 06001
    40 Cedar Crest Ct => 40 Cedar Crest Court
    40 BROADWAY NEW HAVEN CT
    40 ELM RD AVON CT => 40 ELM ROAD AVON CT
    PO BOX 9 AVON CT
    AVON CT
    40 ELM KY => 40 ELM KEY
    40 BROADWAY PARIS KY
    RR 2 PARIS KY
    I-80 LARAMIE WY
    SAN JUAN PR 00901
    BILLINGS MT USA
    MT VERNON, NY => MOUNT VERNON, NY
    40 ROCKY MT RD => 40 ROCKY MT ROAD
    900 SQ FT => 900 SQUARE FT
    FT MYERS FL => FORT MYERS FL
    40 ELM ST FL 2 MIAMI FL 33101 => 40 ELM STREET FLOOR 2 MIAMI FL 33101
    40 ELM ST, 2ND FL => 40 ELM STREET, 2ND FLOOR
    40 FL 50
    40 NE 5TH AVE NE OMAHA NE => 40 NORTHEAST 5TH AVENUE NORTHEAST OMAHA NE
    40 ELM ST NE 68102 => 40 ELM STREET NE 68102
    BEAVER CROSSING NE
    40 LA BREA, LA PLACE LA
    40 E ST NW => 40 E STREET NORTHWEST
    40 N. E. ST => 40 N. E. STREET
    40 W C ST => 40 WEST C STREET
    40 AVE N => 40 AVENUE N
    40 W AVE N => 40 W AVENUE N
    40 COUNTY RD E => 40 COUNTY ROAD E
    40 HWY W => 40 HIGHWAY W
    40 HWY 15 N => 40 HIGHWAY 15 NORTH
    40 S 500 E => 40 SOUTH 500 EAST
    40 ELM AVE S => 40 ELM AVENUE SOUTH
    40 ELM AVE N.W. => 40 ELM AVENUE NORTHWEST
    40 W E B DUBOIS AVE => 40 W E B DUBOIS AVENUE
    40 JOHN W AMES LN => 40 JOHN W AMES LANE
    40 ELM LN APT S => 40 ELM LANE APARTMENT S
    40 ELM LN # NW => 40 ELM LANE # NW
    40 ELM LN, E => 40 ELM LANE, E
    40 ELM LN E-4 => 40 ELM LANE E-4
    40 ELM LN UNIT 4 E AVON OH => 40 ELM LANE UNIT 4 E AVON OH
    40 ELM LN, 4 E AVON OH => 40 ELM LANE, 4 E AVON OH
    40-E ELM LN => 40-E ELM LANE
    40 ELM LN LF => 40 ELM LANE LF
    STE 4, STE GENEVIEVE MO => SUITE 4, STE GENEVIEVE MO
    40 VIA DEL SOL
    40 J FRY RD => 40 J FRY ROAD
    40 EXPRESS TRAILS CENTRE
    THIS IS IT
""")
def test_us_addresses(text, result):
    assert expand("us_addresses", text) == result


def test_every_us_street_type_is_expanded_at_the_end_of_a_street():
    others = {"saint", "before_name", "direction", "before_id", "floor"}
    types = [(short, long) for short, long, where in read_list("us_addresses") if where not in others]
    assert len(types) > 300
    assert [expand("us_addresses", f"4 JUNIPER {short}") for short, _ in types] == [f"4 JUNIPER {t}" for _, t in types]


@pytest.mark.parametrize("form", ["40 ELM STREET AVON {}", "40 BROADWAY, AVON, {} 12345", "AVON {} 12345", "{}"])
def test_no_state_code_changes(form):
    states = [value for value, _, kind in read_list("us_address") if kind == "S"] + ["CT", "NE", "FL"]
    texts = list(map(form.format, states))
    assert expander("us_addresses").expand_all(texts) == texts


@cases("""
    P.zza Verdi 4 => Piazza Verdi 4
    V.LE DEI MILLE 2 INT. 5 => VIALE DEI MILLE 2 INTERNO 5
    V. Roma 3 => Via Roma 3
    Via V. Veneto 3 Scala V
    Via S. Marco 1, 85100 Potenza PZ
    S.S. 16 => STRADA STATALE 16
    Via S.S. Apostoli
    Sassari SS 07100
    Fraz. Loc. Piano => Frazione Località Piano
""")
def test_italian_addresses(text, result):
    assert expand("italian_addresses", text) == result


@cases("""
    Chas. Ames => Charles Ames
    BOB => ROBERT
    Mr Bill Ames => Mr William Ames
    Ames, Bill => Ames, William
    Bob and Liz Ames => Robert and Elizabeth Ames
    Anna Bill
    Mr Bill
    Bill, Anna
    Pat Sam Ed Alex Jack
""")
def test_names(text, result):
    assert expand("name_expansion", text) == result


@cases("""
    db config. => database configuration
    DB: down => DATABASE: down
    30 dB
    app.db db.example.com /usr/src --db DB_HOST
    IT RAM DEV
""")
def test_technical_terms(text, result):
    assert expand("tech_expansion", text) == result
