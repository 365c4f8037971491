"""Starts Spark, compiles Relay.java with the compiler that Spark ships, and leaves the job to it."""

import pathlib
import sys
import zipfile

from pyspark import SparkConf, SparkContext

DEFAULTS = {
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # The JVM only copies, which its slow compiler cannot speed up.
    "spark.shuffle.compress": "false",  # Blocks are compressed already,
    "spark.shuffle.checksum.enabled": "false",  # and have checksums.
    "spark.shuffle.sort.bypassMergeThreshold": "0",  # It would write each block twice.
    "spark.serializer.objectStreamReset": "1",  # Java's streams keep what they have passed until then.
}

folder = pathlib.Path(sys.argv[1])
SparkContext._ensure_initialized()
conf = SparkConf()
for name, value in DEFAULTS.items():
    conf.setIfMissing(name, value)
with SparkContext(conf=conf) as context:
    compiler = context._jvm.org.codehaus.janino.SimpleCompiler()
    compiler.cook((folder / "Relay.java").read_text())
    with zipfile.ZipFile(folder / "mr2-relay.jar", "w") as jar:
        for name, code in compiler.getBytecodes().items():
            jar.writestr(name.replace(".", "/") + ".class", bytes(code))
    context._jsc.addJar((folder / "mr2-relay.jar").as_uri())
    compiler.getClassLoader().loadClass("mr2.Relay").newInstance().serve(context._jsc, str(folder / "link"))
