package spark

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/mr2/mr2/internal/base/subprocess"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
)

var (
	//go:embed driver.py
	driverScript []byte
	//go:embed Relay.java
	relaySource []byte
)

const (
	workerName = "mr2-worker"
	// stopPatience is how long Spark has to stop by itself.
	stopPatience = 20 * time.Second
	logTail      = 4 << 10
)

// application is one run of spark-submit, whose relay takes rounds as lines of JSON over a socket.
type application struct {
	job   *task.Job
	dir   string
	hello hello

	listener net.Listener
	link     net.Conn // nil until the driver has called
	replies  *json.Decoder

	kill   context.CancelFunc
	exited chan struct{}
	status error
	tail   []byte
}

// hello is the first line.
type hello struct {
	Brief  []byte `json:"brief"`
	Worker string `json:"worker"`
	// A worker resolves paths as this process does.
	Dir       string `json:"dir"`
	Warehouse string `json:"warehouse"`
}

// reply is a task's report, or the end of a round.
type reply struct {
	Task   int
	Report []byte
	Error  string
}

// properties formats settings as Java reads them.
func properties(settings map[string]string) (file []byte) {
	for name, value := range settings {
		for i, text := range []string{name, value} {
			for _, unit := range utf16.Encode([]rune(text)) {
				file = fmt.Appendf(file, `\u%04x`, unit)
			}
			file = append(file, "=\n"[i])
		}
	}
	return file
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // It was only read.
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func (r Runtime) submit() (string, error) {
	name := "spark-submit"
	if home := os.Getenv("SPARK_HOME"); home != "" {
		name = filepath.Join(home, "bin", name)
	}
	path, err := exec.LookPath(cmp.Or(r.Submit, name))
	if err != nil {
		return "", fmt.Errorf("spark-submit was not found: install Spark 4, and set SPARK_HOME or the PATH: %w", err)
	}
	return path, nil
}

func (r Runtime) submitApplication(job *task.Job, brief []byte) (*application, error) {
	a := &application{
		job:    job,
		exited: make(chan struct{}),
		hello:  hello{Brief: brief, Worker: workerName, Warehouse: os.Getenv("MR2_WAREHOUSE")},
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	a.hello.Dir, _ = os.Getwd() // Without one, no relative path could have been opened.
	var remove func()
	if a.dir, remove, err = local.MakeOwnedFolder(job.Context, os.TempDir(), "mr2-spark-"); err != nil {
		return nil, err
	}
	job.Defer(remove)
	err = errors.Join(
		copyProgram(cmp.Or(r.Binary, program), a.path(workerName)),
		os.WriteFile(a.path("driver.py"), driverScript, 0o600),
		os.WriteFile(a.path("Relay.java"), relaySource, 0o600),
		os.WriteFile(a.path("settings"), properties(r.Settings), 0o600))
	if err == nil {
		a.listener, err = net.Listen("unix", a.path("link"))
	}
	if err == nil {
		err = a.launch(r)
	}
	return a, err
}

func (a *application) path(name string) string { return filepath.Join(a.dir, name) }

func (a *application) launch(r Runtime) error {
	submit, _ := r.submit() // Check has found it, and Start would say if it has gone.
	args := []string{"--deploy-mode", "client", "--properties-file", a.path("settings"), "--load-spark-defaults"}
	args = append(args, "--files", strings.Trim(a.path(workerName)+","+r.Settings["spark.files"], ","))
	args = append(args, "--name", cmp.Or(r.Settings["spark.app.name"], "mr2 "+r.Pipeline+" "+a.job.ID))
	if r.Master != "" {
		args = append(args, "--master", r.Master)
	}
	var ctx context.Context
	ctx, a.kill = context.WithCancel(context.Background())
	command := exec.CommandContext(ctx, submit, append(args, a.path("driver.py"), a.dir)...)
	command.Stdout, command.Stderr, command.WaitDelay = a, a, time.Second
	subprocess.OwnGroup(command)
	if err := command.Start(); err != nil {
		a.kill()
		return errors.Join(err, a.listener.Close())
	}
	go func() {
		defer close(a.exited)
		a.status = command.Wait()
		_, _ = command.Cancel(), a.listener.Close() // Usually no child is left, and the driver has called.
	}()
	return nil
}

// Write takes Spark's log.
func (a *application) Write(p []byte) (int, error) {
	a.job.Logger.Debug("spark", "output", string(p))
	a.tail = append(a.tail, p...)
	a.tail = a.tail[max(0, len(a.tail)-logTail):]
	return len(p), nil
}

// lost explains a link that broke.
func (a *application) lost(cause error) error {
	select {
	case <-a.exited:
		return fmt.Errorf("spark-submit ended early (%v); its output ends with:\n%s",
			a.status, bytes.TrimSpace(a.tail)) //nolint:errorlint // The status may be nil.
	case <-a.job.Context.Done():
		return a.job.Context.Err()
	case <-time.After(stopPatience):
		return fmt.Errorf("talking to Spark: %w", cause)
	}
}

func (a *application) connect() (err error) {
	defer context.AfterFunc(a.job.Context, func() { _ = a.listener.Close() })()
	if a.link, err = a.listener.Accept(); err != nil {
		return err
	}
	a.replies = json.NewDecoder(a.link)
	return json.NewEncoder(a.link).Encode(a.hello)
}

// run returns when the round has ended. Meanwhile it passes on each task's report.
func (a *application) run(round round, report func(task int, packed []byte) error) (err error) {
	if a.link == nil {
		if err := a.connect(); err != nil {
			return a.lost(err)
		}
	}
	defer context.AfterFunc(a.job.Context, func() { _ = a.link.Close() })()
	for err = json.NewEncoder(a.link).Encode(round); err == nil; {
		var r reply
		if err = a.replies.Decode(&r); err != nil {
			break
		} else if r.Error != "" {
			return fmt.Errorf("stage %q: Spark gave up: %s", round.Name, r.Error)
		} else if r.Report == nil {
			return nil
		} else if err := report(r.Task, r.Report); err != nil {
			return err
		}
	}
	return a.lost(err)
}

// close hangs up, at which the driver stops Spark.
func (a *application) close() {
	if a.link != nil {
		_ = a.link.Close() // It may be closed already.
		select {
		case <-a.exited:
		case <-time.After(stopPatience):
		}
	}
	a.kill()
	<-a.exited
}
