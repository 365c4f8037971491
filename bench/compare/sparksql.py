"""Runs one workload in Spark SQL, with the flags of bench/workload."""

import argparse

from pyspark.sql import SparkSession

INPUTS = {
    "wordcount": {"wordcount.txt": "line STRING"},
    "aggregate": {"aggregate.tsv": "id STRING, amount BIGINT"},
    "sessions": {"sessions.tsv": "usr STRING, ts BIGINT, page STRING"},
    "sort": {"sort.tsv": "k STRING, v STRING"},
    "join": {"orders.tsv": "id BIGINT, customer BIGINT, amount BIGINT", "customers.tsv": "id BIGINT, name STRING"},
    "split": {"split.tsv": "shop STRING, id BIGINT, note STRING"},
}
LINEITEM = """l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT, l_quantity DECIMAL(15,2), l_extendedprice DECIMAL(15,2),
    l_discount DECIMAL(15,2), l_tax DECIMAL(15,2), l_returnflag STRING, l_linestatus STRING, l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE,
    l_shipinstruct STRING, l_shipmode STRING, l_comment STRING"""
QUERIES = {
    "wordcount": "SELECT word, count(*) n FROM (SELECT explode(split(line, ' ')) word FROM wordcount) GROUP BY word ORDER BY n DESC, word",
    "aggregate": "SELECT id, count(*), sum(amount) FROM aggregate GROUP BY id",
    "sessions": """SELECT usr, count_if(gap IS NULL OR gap > 1800000), min_by(page, ts)
        FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY usr ORDER BY ts) gap FROM sessions) GROUP BY usr""",
    "sort": "SELECT * FROM `sort` ORDER BY k",
    "join": "SELECT o.id, name, amount FROM orders o JOIN customers c ON o.customer = c.id",
    "split": "SELECT *, shop AS folder FROM split DISTRIBUTE BY folder",
}

flags = argparse.ArgumentParser()
for flag in ("-in", "-out", "-memory", "-scratch", "workload"):
    flags.add_argument(flag)
args = vars(flags.parse_args())
spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 4).getOrCreate()
spark.sparkContext._jsc.hadoopConfiguration().set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")  # No .crc files.
spark.sparkContext._jsc.hadoopConfiguration().set("fs.file.impl.disable.cache", "true")
if args["workload"] == "convert":
    spark.read.csv(f"{args['in']}/lineitem.csv", LINEITEM, header=True, escape='"').write.parquet(args["out"])
    raise SystemExit
for name, schema in INPUTS[args["workload"]].items():
    spark.read.csv(f"{args['in']}/{name}", schema, sep="\t", quote="").createTempView(name.split(".")[0])
rows = spark.sql(QUERIES[args["workload"]])
rows.write.partitionBy([name for name in rows.columns if name == "folder"]).csv(args["out"], sep="\t", quote="")
