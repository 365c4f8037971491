"""Writes the files of this folder with fastavro."""
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

from fastavro import writer

place = {"type": "record", "name": "Place", "fields": [{"name": "city", "type": "string"}]}
fields = [{"name": name, "type": kind} for name, kind in {
    "id": "long",
    "note": ["null", "string"],
    "day": {"type": "int", "logicalType": "date"},
    "at": {"type": "long", "logicalType": "timestamp-millis"},
    "clock": {"type": "long", "logicalType": "time-micros"},
    "amount": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "key": {"type": "string", "logicalType": "uuid"},
    "state": {"type": "enum", "name": "State", "symbols": ["open", "paid"]},
    "home": place,
    "stops": {"type": "array", "items": "Place"},
    "scores": {"type": "map", "values": "double"},
}.items()]
row = dict(id=1, note=None, day=date(2024, 1, 31), at=datetime(2024, 1, 31, 9, 30, tzinfo=timezone.utc), clock=time(9, 30),
           amount=Decimal("-19.99"), key=UUID(int=1), state="paid", home={"city": "Oslo"}, stops=[{"city": "Lima"}], scores={"a": 0.5})


def write(name, fields, row, codec):
    with open(name + ".avro", "wb") as file:
        writer(file, {"type": "record", "name": "Order", "namespace": "shop", "fields": fields}, [row], codec=codec)


for codec in ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]:
    write("old-" + codec, fields, row, codec)
write("new", [{"name": "added", "type": "int"}] + fields, dict(row, added=7), "null")
