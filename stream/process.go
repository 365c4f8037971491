package stream

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mr2/mr2/internal/base/subprocess"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

const (
	chunkSize = 64 << 10
	// stderrTail is how much of a failed command's standard error its error shows.
	stderrTail = 4 << 10
)

// process is a running command. Its goroutines only move bytes: lines are taken on the task's.
type process struct {
	stage   stage.Task
	task    *task.Task
	job     *streamJob
	command *exec.Cmd
	take    func(line []byte) error
	stop    context.CancelFunc

	// exited is closed once status is set, and all output has been received.
	exited                chan struct{}
	status                error
	stdin, stdout, stderr chan []byte

	pending, outLine, errLine, tail []byte
	lines                           int64
}

// chunkWriter hands on a copy of each write, until ctx ends.
type chunkWriter struct {
	ctx    context.Context
	chunks chan<- []byte
}

func (w chunkWriter) Write(p []byte) (int, error) {
	select {
	case w.chunks <- bytes.Clone(p):
		return len(p), nil
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]`)

func environment(c stage.Task, t *task.Task, own []string) []string {
	env := os.Environ()
	for name, value := range t.Env.Settings {
		env = append(env, notInName.ReplaceAllString(name, "_")+"="+value)
	}
	input := t.Input.Name
	if t.Input.Project != "" {
		input = path.Join("/", t.Input.Project, input, filepath.ToSlash(dataset.HivePath(t.Input.Partition))) + "/"
	}
	return slices.Concat(env, []string{
		"map_input_file=" + input, "map_input_columns=" + t.Input.Columns, fmt.Sprint("mapred_task_partition=", c.TaskIndex()),
	}, own)
}

func start(c stage.Task, j *streamJob, argv []string, take func([]byte) error) (*process, error) {
	ctx, stop := context.WithCancel(c.Context())
	p := &process{
		stage: c, task: operator.StepOf(c).Task, job: j, command: exec.CommandContext(ctx, argv[0], argv[1:]...), take: take, stop: stop,
		exited: make(chan struct{}), stdin: make(chan []byte), stdout: make(chan []byte), stderr: make(chan []byte),
	}
	p.command.Dir, p.command.Env = j.Dir, environment(c, p.task, j.Env)
	wait, err := p.launch(ctx)
	if err != nil {
		stop()
		return nil, err
	}
	go func() {
		defer close(p.exited)
		p.status = wait()
	}()
	return p, nil
}

// launch starts the command, and returns what waits for it and for the goroutines on its pipes.
func (p *process) launch(ctx context.Context) (wait func() error, err error) {
	var theirs, ours [3]*os.File
	for i := 0; i < len(ours) && err == nil; i++ {
		ours[i], theirs[i], err = os.Pipe()
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	p.command.Stdin, p.command.Stdout, p.command.Stderr = theirs[0], theirs[1], theirs[2]
	subprocess.OwnGroup(p.command)
	if err == nil {
		err = p.command.Start()
	}
	closeAll(theirs)
	if err != nil {
		closeAll(ours)
		return nil, err
	}
	release := context.AfterFunc(ctx, func() { closeAll(ours) }) // It ends the reading.
	var writing, reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(chunkWriter{ctx, p.stdout}, ours[1]) }) // Only cancellation fails a pipe.
	reading.Go(func() { _, _ = io.Copy(chunkWriter{ctx, p.stderr}, ours[2]) })
	gone := make(chan struct{})
	writing.Go(func() { feed(ours[0], p.stdin, gone) })
	return func() error {
		status := p.command.Wait()
		close(gone)
		if status != nil {
			_ = p.command.Cancel() // A child that it left behind would keep the pipes open.
		}
		reading.Wait()
		_ = p.command.Cancel() // Usually no child is left.
		release()
		closeAll(ours)
		writing.Wait()
		return status
	}, nil
}

func closeAll(pipes [3]*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // Some are closed already, or nil.
	}
}

// feed ignores a failed write: a command need not read all of its input, and its status tells whether it failed.
func feed(stdin *os.File, chunks <-chan []byte, gone <-chan struct{}) {
	defer stdin.Close() //nolint:errcheck // As for a write.
	for {
		select {
		case chunk := <-chunks:
			if chunk == nil {
				return
			}
			_, _ = stdin.Write(chunk)
		case <-gone:
			return
		}
	}
}

func (p *process) write(line []byte) error {
	if p.pending = append(p.pending, line...); len(p.pending) < chunkSize {
		return nil
	}
	chunk := p.pending
	p.pending = make([]byte, 0, 2*chunkSize)
	return p.exchange(p.stdin, chunk)
}

// exchange takes the command's output until it has accepted chunk or has exited.
func (p *process) exchange(stdin chan<- []byte, chunk []byte) (err error) {
	for err == nil {
		select {
		case stdin <- chunk:
			return nil
		case out := <-p.stdout:
			err = p.cut(&p.outLine, out, p.takeLine)
		case out := <-p.stderr:
			err = p.cut(&p.errLine, out, p.report)
		case <-p.exited:
			return p.failure()
		}
	}
	return err
}

// cut passes on the whole lines of partial and chunk, and keeps the rest.
func (p *process) cut(partial *[]byte, chunk []byte, visit func([]byte) error) error {
	for line := range bytes.Lines(chunk) {
		if len(*partial) > 0 || line[len(line)-1] != '\n' {
			*partial = append(*partial, line...)
			line = *partial
		}
		if line[len(line)-1] == '\n' {
			*partial = (*partial)[:0]
			if err := visit(line[:len(line)-1]); err != nil {
				return err
			}
		}
	}
	return cmp.Or(p.task.Env.Pool.CheckRecord(int64(len(*partial))), p.stage.Progress())
}

func (p *process) takeLine(line []byte) error {
	p.lines++
	if err := p.take(line); err != nil {
		p.task.Locate = nil // The line has no known place in the input.
		return fmt.Errorf("line %d from %s: %w", p.lines, p.command.Args[0], err)
	}
	return nil
}

func (p *process) report(line []byte) error {
	text := strings.TrimSuffix(string(line), "\r")
	if counter, ok := strings.CutPrefix(text, "reporter:counter:"); ok {
		fields := strings.Split(counter, ",")
		if amount, err := strconv.ParseInt(strings.TrimSpace(fields[len(fields)-1]), 10, 64); err == nil && len(fields) == 3 {
			p.stage.Counter(fields[0], fields[1]).Add(amount)
		} else {
			p.task.Env.Logger.Warn("a command's counter is not GROUP,NAME,AMOUNT", "command", p.command.Args[0], "line", text)
		}
	} else if !strings.HasPrefix(text, "reporter:status:") {
		p.task.Env.Logger.Info("standard error", "command", p.command.Args[0], "task", p.stage.TaskIndex(), "line", text)
		p.tail = append(append(p.tail, text...), '\n')
		p.tail = p.tail[max(0, len(p.tail)-stderrTail):]
	}
	return nil
}

// failure returns the error of a command that has exited.
func (p *process) failure() error {
	if err := context.Cause(p.stage.Context()); err != nil || p.status == nil || p.job.ignoreExit {
		return err
	}
	p.task.Locate = nil
	said := bytes.TrimSpace(slices.Concat(p.tail, p.errLine))
	if len(said) == 0 {
		return fmt.Errorf("%s: %w", p.command.Args[0], p.status)
	}
	return fmt.Errorf("%s: %w; its standard error ends with:\n%s", p.command.Args[0], p.status, said[max(0, len(said)-stderrTail):])
}

// finish ends the input and takes the rest of the output.
func (p *process) finish() (err error) {
	if len(p.pending) > 0 {
		err = p.exchange(p.stdin, p.pending)
	}
	for _, stdin := range []chan []byte{p.stdin, nil} { // No chunk ends the input, and no channel waits for the exit.
		if err == nil {
			err = p.exchange(stdin, nil)
		}
	}
	if err == nil && len(p.errLine) > 0 {
		err = p.report(p.errLine)
	}
	if err == nil && len(p.outLine) > 0 {
		err = p.takeLine(p.outLine)
	}
	return err
}

// end stops the command, if it still runs, and waits.
func (p *process) end() {
	p.stop()
	<-p.exited
}
