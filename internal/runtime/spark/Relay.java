// Runs the rounds that an mr2 job sends over a socket. A task's output is an RDD partition of
// frames, which are never unpacked here. Janino compiles this, so it has no lambdas or generics.
package mr2;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.*;
import java.util.concurrent.*;
import org.apache.spark.*;
import org.apache.spark.api.java.*;
import org.apache.spark.api.java.function.*;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.TaskCompletionListener;
import scala.Tuple2;

public class Relay extends Thread {
    // These three mirror the types of their names in Go.
    public static class Hello implements Serializable {
        public byte[] brief;
        public String worker, dir, warehouse;
    }

    public static class Round {
        public int number, kind;
        public String name;
        public byte[][] tasks;
        public int[] after, routes, fanout;
        public byte[] repartition, shared;
        public boolean feeds;
    }

    public static class Reply {
        public int task;
        public byte[] report;
        public String error;
    }

    // A frame starts with its kind and its partition.
    static final int SUCCEEDED = -1, FAILED = -2, FIRST_SAMPLES = 1 << 30;

    static int kindOf(byte[] frame) { return ByteBuffer.wrap(frame).getInt(0); }

    final ObjectMapper json = new ObjectMapper();
    final BlockingQueue rounds = new LinkedBlockingQueue();
    final Map outputs = new HashMap();
    JavaSparkContext context;
    SocketChannel link;
    BufferedReader lines;
    Broadcast hello;

    public void serve(JavaSparkContext context, String path) throws Exception {
        this.context = context;
        link = SocketChannel.open(UnixDomainSocketAddress.of(path));
        lines = new BufferedReader(new InputStreamReader(Channels.newInputStream(link), "UTF-8"));
        hello = context.broadcast(json.readValue(lines.readLine(), Hello.class));
        setDaemon(true);
        start();
        for (Object line = rounds.take(); line instanceof String; line = rounds.take()) {
            Reply end = new Reply();
            try {
                runRound((Round) json.readValue((String) line, Round.class));
            } catch (Exception failure) {
                Throwable cause = failure.getCause() instanceof WorkerLost ? failure.getCause() : failure;
                end.error = String.valueOf(cause.getMessage()).split("\n\tat ")[0];
            }
            send(end);
        }
    }

    // Listens to the job, which hangs up to stop what is running.
    public void run() {
        try {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) rounds.add(line);
        } catch (IOException hungUp) {
        } finally {
            rounds.add(this);
            context.cancelAllJobs();
        }
    }

    void send(Reply reply) {
        try {
            for (ByteBuffer rest = ByteBuffer.wrap(json.writeValueAsBytes(reply)); rest.hasRemaining(); ) link.write(rest);
        } catch (IOException hungUp) { // The listener has seen it too.
        }
    }

    void runRound(Round round) {
        context.setJobDescription(round.name);
        Broadcast shared = context.broadcast(round.shared);
        JavaRDD blocks = context.parallelize(new ArrayList(), round.tasks.length);
        if (round.after != null) {
            JavaRDD sent = context.emptyRDD();
            for (int number : round.after) sent = sent.union(((JavaRDD) outputs.get(number)).mapPartitions(new Select(round.kind)));
            if (round.repartition != null) {
                sent = sent.mapPartitions(new Work(hello, shared, context.broadcast(round.repartition))).mapPartitions(new Select(round.kind));
            }
            blocks = sent.flatMapToPair(new Address(round.routes, round.fanout)).partitionBy(new HashPartitioner(round.tasks.length)).values();
        }
        JavaRDD frames = context.parallelize(Arrays.asList((Object[]) round.tasks), round.tasks.length).zipPartitions(blocks, new Work(hello, shared, null));
        if (round.feeds) outputs.put(round.number, frames.persist(StorageLevel.DISK_ONLY()));
        context.sc().runJob(frames.rdd(), new FindReport(), new Forward(this), frames.classTag());
    }

    static class Forward extends scala.runtime.AbstractFunction2 {
        final Relay relay;

        Forward(Relay relay) { this.relay = relay; }

        public Object apply(Object task, Object frame) {
            Reply reply = new Reply();
            reply.task = ((Integer) task).intValue();
            reply.report = Arrays.copyOfRange((byte[]) frame, 8, ((byte[]) frame).length);
            relay.send(reply);
            return scala.runtime.BoxedUnit.UNIT;
        }
    }

    // A task that has stored its frames has left its report here, so they need not be read again.
    static final String REPORT = "mr2.report";

    public static class FindReport extends scala.runtime.AbstractFunction1 implements Serializable {
        public Object apply(Object partition) {
            scala.collection.Iterator frames = (scala.collection.Iterator) partition;
            Object last = TaskContext.get().getLocalProperties().remove(REPORT);
            while (last == null || kindOf((byte[]) last) >= 0) last = frames.next();
            return last;
        }
    }

    public static class Address implements PairFlatMapFunction {
        final int[] routes, fanout;

        Address(int[] routes, int[] fanout) {
            this.routes = routes;
            this.fanout = fanout;
        }

        public Iterator call(Object frame) {
            int partition = ByteBuffer.wrap((byte[]) frame).getInt(4);
            ArrayList copies = new ArrayList();
            for (int i = 0; i < fanout[partition]; i++) copies.add(new Tuple2(routes[partition] + i, frame));
            return copies.iterator();
        }
    }

    // Frames is an iterator over what take returns until that is null.
    abstract static class Frames implements Iterator {
        private byte[] ahead;

        abstract byte[] take();

        public boolean hasNext() {
            if (ahead == null) ahead = take();
            return ahead != null;
        }

        public Object next() {
            if (!hasNext()) throw new NoSuchElementException();
            byte[] frame = ahead;
            ahead = null;
            return frame;
        }
    }

    public static class Select implements FlatMapFunction {
        final int kind;

        Select(int kind) { this.kind = kind; }

        public Iterator call(Object frames) { return new Selected((Iterator) frames, kind); }
    }

    static class Selected extends Frames {
        final Iterator frames;
        final int wanted;

        Selected(Iterator frames, int wanted) {
            this.frames = frames;
            this.wanted = wanted;
        }

        byte[] take() {
            while (frames.hasNext()) {
                byte[] frame = (byte[]) frames.next();
                int kind = kindOf(frame);
                if (kind == FAILED) throw new WorkerLost("a task failed when Spark ran it again; its executor's log says why");
                if (kind == wanted) return frame;
                if (wanted >= FIRST_SAMPLES && kind < FIRST_SAMPLES) break; // Samples come first.
            }
            return null;
        }
    }

    public static class WorkerLost extends RuntimeException {
        WorkerLost(String message) { super(message); }
    }

    // Work gives a worker an assignment, its own or the partition's, and then the blocks.
    public static class Work implements FlatMapFunction, FlatMapFunction2 {
        final Broadcast hello, shared, assignment;

        Work(Broadcast hello, Broadcast shared, Broadcast assignment) {
            this.hello = hello;
            this.shared = shared;
            this.assignment = assignment;
        }

        public Iterator call(Object blocks) throws Exception { return begin((byte[]) assignment.value(), (Iterator) blocks); }

        public Iterator call(Object tasks, Object blocks) throws Exception { return begin((byte[]) ((Iterator) tasks).next(), (Iterator) blocks); }

        Iterator begin(byte[] assignment, Iterator blocks) throws Exception {
            Worker worker = (Worker) Worker.idle.poll();
            while (worker != null && !worker.process.isAlive()) worker = (Worker) Worker.idle.poll();
            Assignment running = new Assignment(worker != null ? worker : new Worker((Hello) hello.value()));
            running.send(assignment, (byte[]) shared.value(), blocks);
            return running;
        }
    }

    // Assignment is one use of a worker, which takes all of its input before it answers.
    static class Assignment extends Frames implements TaskCompletionListener {
        Worker worker;

        Assignment(Worker worker) {
            this.worker = worker;
            worker.task = TaskContext.get();
            worker.task.addTaskCompletionListener((TaskCompletionListener) this);
        }

        void send(byte[] assignment, byte[] shared, Iterator blocks) {
            worker.write(assignment);
            worker.write(shared);
            while (blocks.hasNext()) worker.write((byte[]) blocks.next());
            worker.write(null);
        }

        byte[] take() {
            if (worker == null) return null;
            byte[] frame = worker.read();
            if (kindOf(frame) < 0) {
                TaskContext.get().getLocalProperties().put(REPORT, frame);
                if (worker.release() && kindOf(frame) == SUCCEEDED) Worker.idle.add(worker);
                else worker.dismiss();
                worker = null;
            }
            return frame;
        }

        public void onTaskCompletion(TaskContext context) {
            if (worker != null) worker.dismiss();
        }
    }

    // Worker is a process of the Go program. It ends when its input does, so it cannot outlive its executor.
    static class Worker extends Thread {
        static final Queue idle = new ConcurrentLinkedQueue();
        static final int LOG_TAIL = 4096, STOP_SECONDS = 5;

        final Process process;
        final DataInputStream in;
        final DataOutputStream out;
        final StringBuffer said = new StringBuffer();
        volatile TaskContext task;
        boolean stopped;

        Worker(Hello hello) throws IOException {
            // Java can pass on no descriptor but the first three, and standard output stays the program's own.
            ProcessBuilder builder = new ProcessBuilder(new String[] {"/bin/sh", "-c", "exec \"$0\" 3>&1 1>&2", SparkFiles.get(hello.worker)});
            Map env = builder.environment();
            for (Tuple2 setting : SparkEnv.get().conf().getAllWithPrefix("spark.executorEnv.")) env.putIfAbsent(setting._1(), setting._2());
            env.put("MR2_SPARK_WORKER", "3");
            env.put("MR2_WAREHOUSE", hello.warehouse);
            if (env.containsKey("SPARK_LOCAL_DIRS")) env.putIfAbsent("TMPDIR", ((String) env.get("SPARK_LOCAL_DIRS")).split(",")[0]);
            if (new File(hello.dir).isDirectory()) builder.directory(new File(hello.dir));
            process = builder.start();
            in = new DataInputStream(process.getInputStream());
            out = new DataOutputStream(process.getOutputStream());
            setDaemon(true);
            start();
            write(hello.brief);
        }

        void write(byte[] message) {
            try {
                out.writeInt(message == null ? -1 : message.length);
                if (message == null) out.flush();
                else out.write(message);
            } catch (IOException broken) {
                throw lost();
            }
        }

        byte[] read() {
            try {
                byte[] frame = new byte[in.readInt()];
                in.readFully(frame);
                return frame;
            } catch (IOException broken) {
                throw lost();
            }
        }

        // Without a report the task fails, so that Spark repeats it.
        WorkerLost lost() {
            dismiss();
            try {
                join();
            } catch (InterruptedException killed) {
                Thread.currentThread().interrupt();
            }
            return new WorkerLost("the worker ended with status " + (process.isAlive() ? "unknown" : "" + process.exitValue()) + " and no report: " + said.toString().trim());
        }

        // release reports whether the worker can take another task.
        synchronized boolean release() {
            task = null;
            return !stopped;
        }

        synchronized void dismiss() { stopped = true; }

        synchronized boolean isDismissed() {
            if (task != null && task.isInterrupted()) stopped = true;
            return stopped;
        }

        // Passes the worker's log on, and ends it when its task is killed, which interrupts no read.
        public void run() {
            try {
                while (!process.waitFor(20L, TimeUnit.MILLISECONDS) && !isDismissed()) copyLog();
                try {
                    out.close(); // It lets the worker end its own children.
                } catch (IOException gone) {
                }
                process.waitFor((long) STOP_SECONDS, TimeUnit.SECONDS);
                copyLog();
            } catch (Exception failure) {
                failure.printStackTrace();
            } finally {
                process.destroyForcibly();
            }
        }

        void copyLog() throws IOException {
            InputStream log = process.getErrorStream();
            String text = new String(log.readNBytes(log.available()), "UTF-8");
            System.err.print(text);
            said.append(text).delete(0, Math.max(0, said.length() - LOG_TAIL));
        }
    }
}
