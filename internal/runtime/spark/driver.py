"""Runs the rounds that an mr2 job sends over a socket. Each task is one run of the Go worker.

A task's output is an RDD partition of (kind, partition, bytes): blocks of a shuffle, whose
number is their kind, and last a report. No row is ever unpacked here.
"""

import base64
import itertools
import json
import os
import queue
import socket
import struct
import subprocess
import sys
import tempfile
import threading

from pyspark import SparkContext, SparkFiles, StorageLevel
from pyspark.accumulators import AccumulatorParam

FRAME, FRAME_SIZE = "<iiQ", 16
SUCCEEDED, FAILED, END = -1, -2, -3
LOG_TAIL = 4096


def feed(stdin, messages, errors):
    try:
        with stdin:
            for message in messages:
                stdin.write(struct.pack(FRAME, 0, 0, len(message)))
                stdin.write(message)
            stdin.write(struct.pack(FRAME, END, 0, 0))
    except BrokenPipeError:
        pass  # The worker has ended, and says why itself.
    except Exception as error:
        errors.append(error)


def work(job, sides, assignment, blocks):
    """Yields the frames of one run of the worker. Without a report it fails, so that Spark repeats it."""
    ours, theirs = os.pipe()
    env = dict(os.environ, MR2_SPARK_WORKER=str(theirs), MR2_WAREHOUSE=job["warehouse"])
    if env.get("SPARK_LOCAL_DIRS"):
        env.setdefault("TMPDIR", env["SPARK_LOCAL_DIRS"].split(",")[0])
    with tempfile.TemporaryFile() as log, open(ours, "rb") as output:
        try:
            worker = subprocess.Popen(
                [SparkFiles.get(job["worker"])], stdin=subprocess.PIPE, stdout=log, stderr=log,
                pass_fds=[theirs], env=env, cwd=job["dir"] if os.path.isdir(job["dir"]) else None)
        finally:
            os.close(theirs)
        errors, reported = [], False
        messages = itertools.chain([job["brief"], assignment, sides], blocks)
        feeder = threading.Thread(target=feed, args=(worker.stdin, messages, errors), daemon=True)
        feeder.start()
        try:
            while not reported and len(header := output.read(FRAME_SIZE)) == FRAME_SIZE:
                kind, partition, size = struct.unpack(FRAME, header)
                if len(message := output.read(size)) < size:
                    break
                reported = kind < 0
                yield kind, partition, message
        except BaseException:
            worker.kill()
            raise
        finally:
            worker.wait()
        feeder.join()
        if errors:
            raise errors[0]
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL))
        said = log.read().decode(errors="replace").strip()
        if not reported:
            raise RuntimeError(f"mr2: the worker ended with status {worker.returncode} and no report: {said}")
        if said:
            print(said, file=sys.stderr)


def blocks_for(shuffle, frames):
    """Yields (partition, block). A task that Spark had to repeat may have failed this time."""
    for kind, partition, message in frames:
        if kind == FAILED:
            raise RuntimeError("mr2: a task failed when Spark ran it again; its executor's log says why")
        if kind == shuffle:
            yield partition, message


def blocks_of(pairs):
    return (block for _, block in pairs)


def outputs_of(context, job, step, outputs):
    tasks = [base64.b64decode(task) for task in step["tasks"]]
    sides = context.broadcast(base64.b64decode(step["sides"]))
    if not step["after"]:
        return context.parallelize(tasks, len(tasks)).flatMap(lambda task: work(job.value, sides.value, task, ()))
    shuffle, assignments = step["shuffle"], context.broadcast(tasks)
    repartition = base64.b64decode(step["repartition"] or "")

    def sent(frames):
        pairs = blocks_for(shuffle, frames)
        return blocks_for(shuffle, work(job.value, sides.value, repartition, blocks_of(pairs))) if repartition else pairs

    blocks = context.union([outputs[phase].mapPartitions(sent) for phase in step["after"]])
    return blocks.partitionBy(len(tasks), int).mapPartitionsWithIndex(
        lambda index, pairs: work(job.value, sides.value, assignments.value[index], blocks_of(pairs)))


class Concatenation(AccumulatorParam):
    def zero(self, _):
        return []

    def addInPlace(self, total, more):
        total.extend(more)
        return total


def run_round(context, frames, send):
    """Sends each report as its task ends, through an accumulator, and all again at the end."""
    early, ended = context.accumulator([], Concatenation()), threading.Event()

    def reports(index, part):
        found = [(index, message) for kind, _, message in part if kind < 0]
        early.add(found)
        return found

    def forward(found):
        for index, report in found:
            send(task=index, report=base64.b64encode(report).decode())

    def watch():
        seen = 0
        while not ended.wait(0.1):
            fresh = early.value[seen:]
            seen += len(fresh)
            forward(fresh)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        found = frames.mapPartitionsWithIndex(reports).collect()
    finally:
        ended.set()
        watcher.join()
    forward(found)


def cause_of(error):
    """Returns the worker's own words, or else the head of a Java stack."""
    text = str(error)
    _, found, ours = text.rpartition("RuntimeError: mr2: ")
    return (ours if found else text).split("\n\tat ")[0].strip()


def main(link_path, worker):
    link = socket.socket(socket.AF_UNIX)
    link.connect(link_path)
    lines, steps = link.makefile("rb"), queue.Queue()
    hello = json.loads(lines.readline())
    hello.update(worker=worker, brief=base64.b64decode(hello["brief"]))
    context = SparkContext()

    def listen():
        try:
            for line in lines:
                steps.put(json.loads(line))
        finally:
            steps.put(None)
            context.cancelAllJobs()

    def send(**reply):
        link.sendall(json.dumps(reply).encode() + b"\n")

    threading.Thread(target=listen, daemon=True).start()
    job, outputs = context.broadcast(hello), {}
    try:
        while step := steps.get():
            context.setJobDescription(step["name"])
            frames = outputs[step["phase"]] = outputs_of(context, job, step, outputs)
            if step["feeds"]:
                frames.persist(StorageLevel.DISK_ONLY)
            try:
                run_round(context, frames, send)
            except Exception as error:
                send(error=cause_of(error))
            else:
                send()
    finally:
        context.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
