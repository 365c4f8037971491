package proof

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/internal/storage/local"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAPowerCutAtAnyStepLeavesAllOldOrAllNew(t *testing.T) {
	t.Parallel()
	base, dir := newSite(t), lo.Must(filepath.EvalSymlinks(t.TempDir()))
	random, outcomes := rand.New(rand.NewPCG(1, 1)), map[int64]int{}
	nothing, some, all := func() bool { return false }, func() bool { return random.IntN(2) == 0 }, func() bool { return true }
	after := func(recorded *CrashFS, steps int, survives func() bool) site {
		OK(t, errors.Join(os.RemoveAll(dir), recorded.Rebuild(dir, steps, survives)))
		return site{dir, &HookFS{}}
	}
	// Two readers recover at once, each starting at another output.
	recoverTwice := func(s site, steps int) int64 {
		t.Helper()
		var versions [2]int64
		var readers errgroup.Group
		for i := range versions {
			readers.Go(func() (err error) {
				versions[i], err = s.version(steps + 2*i)
				return err
			})
		}
		Equal(t, []any{steps, fmt.Sprint(readers.Wait()), versions[0], s.leftovers(t)}, []any{steps, "<nil>", versions[1], []string{}})
		outcomes[versions[0]]++
		return versions[0]
	}
	job := NewCrashFS(t, base.dir)
	OK(t, base.on(job).write(2))
	for steps := 0; steps <= job.Steps(); steps += stride() {
		recoverTwice(after(job, steps, nothing), steps)
		recoverTwice(after(job, steps, some), steps)

		// Recovery can be cut too, and what it has shown to a reader must stand.
		s := after(job, steps, all)
		recovery := NewCrashFS(t, dir)
		seen, err := s.on(recovery).version(steps)
		OK(t, err)
		recoverTwice(after(recovery, random.IntN(recovery.Steps()+1), some), steps)
		Equal(t, []any{steps, recoverTwice(after(recovery, recovery.Steps(), nothing), steps)}, []any{steps, seen})
	}
	Equal(t, recoverTwice(after(job, job.Steps(), nothing), 0), 2)
	t.Logf("%d steps; %d cuts left the old outputs and %d the new", job.Steps(), outcomes[1], outcomes[2])
	Equal(t, min(outcomes[1], outcomes[2]) > 4, true)
}

const roleVariable = "MR2_TEST_ROLE"

// runChild prints the site's version and, as a writer, goes on to write the next ones until it is killed.
func runChild(role string) {
	s := site{os.Args[1], local.FS{}}
	version := lo.Must(s.version(os.Getpid()))
	for fmt.Println(version); role == "writer"; fmt.Println(version) {
		version++
		lo.Must0(s.write(version))
	}
}

var kills = flag.Int("kills", 12, "how many real processes to kill")

func TestKillingRealProcessesLeavesAllOldOrAllNew(t *testing.T) {
	base, dir, scratch := newSite(t), lo.Must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()
	child := func(role string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), os.Args[0], dir)
		command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role, "TMPDIR="+scratch), os.Stderr
		return command
	}
	random, inCommit := rand.New(rand.NewPCG(1, 1)), 0
	for kill := range max(6, *kills/stride()) {
		s, writer := base.clone(t, dir), child("writer")
		lines := bufio.NewScanner(lo.Must(writer.StdoutPipe()))
		OK(t, writer.Start())
		lines.Scan()
		start := time.Now()
		lines.Scan()
		pause := time.Since(start) // That is about how long the next job takes.
		if kill%2 == 0 {           // A commit is a small part of it, so half of the kills aim at one.
			sign := []string{"all/.mr2/*/old/*", "all/.mr2/*/intent.json"}[kill%4/2] // Its first rename, or what comes before.
			for pause /= 50; len(lo.Must(filepath.Glob(s.path(sign)))) == 0 && time.Since(start) < 5*time.Second; {
				runtime.Gosched()
			}
		}
		time.Sleep(time.Duration(random.Int64N(int64(pause))))
		OK(t, writer.Process.Kill())
		acknowledged := lo.Must(strconv.Atoi(lines.Text()))
		for lines.Scan() {
			acknowledged++
		}
		_ = writer.Wait() // It was killed.
		inCommit += min(1, lo.CountBy(s.leftovers(t), func(name string) bool { return strings.HasSuffix(name, "intent.json") }))

		var printed [2][]byte
		var readers errgroup.Group
		for i := range printed {
			readers.Go(func() (err error) {
				printed[i], err = child("reader").Output()
				return err
			})
		}
		OK(t, readers.Wait())
		version := lo.Must(strconv.Atoi(strings.TrimSpace(string(printed[0]))))
		Equal(t, []any{printed[0], version == acknowledged ||
			version == acknowledged+1, s.leftovers(t)}, []any{printed[1], true, []string{}})
	}
	t.Logf("%d of %d kills fell inside a commit", inCommit, *kills)
	Equal(t, inCommit > 0, true)
}
