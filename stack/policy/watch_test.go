//go:build unix

package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
)

// watched is a file under a watcher that refuses policies in shadow mode.
type watched struct {
	*testing.T
	path  string
	calls chan string
}

func watching(t *testing.T, story func(w watched)) {
	synctest.Test(t, func(t *testing.T) {
		w := watched{t, filepath.Join(t.TempDir(), "p.yaml"), make(chan string, 100)}
		w.write(w.path, "timeout: 1s")
		defer Watch(Must(Load(w.path)), func(p *Policy) error {
			if p.Shadow {
				return errors.New("refused")
			}
			w.calls <- fmt.Sprint("applied ", p.Timeout)
			return nil
		}, func(err error) { w.calls <- fmt.Sprint(err) })()
		story(w)
	})
}

func (w watched) do(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w watched) write(path, text string) { w.do(os.WriteFile(path, []byte(text), 0o600)) }

// expect checks that these calls come within two seconds, and no others for a while.
func (w watched) expect(calls ...string) {
	w.Helper()
	time.Sleep(2 * time.Second)
	Equal(w, "calls", len(w.calls), len(calls))
	for _, want := range calls[:min(len(calls), len(w.calls))] {
		if got := <-w.calls; !strings.Contains(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}
	}
	time.Sleep(5 * time.Second)
	Equal(w, "later calls", len(w.calls), 0)
}

func TestEveryWayOfReplacingTheFileIsSeen(t *testing.T) {
	watching(t, func(w watched) {
		w.expect()

		before := Must(os.Stat(w.path)).ModTime()
		w.write(w.path, "timeout: 2s")
		w.do(os.Chtimes(w.path, before, before))
		w.expect("applied 2s", "<nil>")

		w.write(w.path+".new", "timeout: 3s")
		w.do(os.Rename(w.path+".new", w.path))
		w.expect("applied 3s", "<nil>")

		w.do(os.Remove(w.path))
		time.Sleep(time.Second)
		w.write(w.path, "timeout: 4s")
		w.expect("applied 4s", "<nil>")

		// A ConfigMap's file is a link through "..data", which is swapped.
		w.do(os.Remove(w.path))
		w.do(os.Symlink("..data/p.yaml", w.path))
		data := filepath.Join(filepath.Dir(w.path), "..data")
		for _, timeout := range []string{"5s", "6s"} {
			version := w.TempDir()
			w.write(filepath.Join(version, "p.yaml"), "timeout: "+timeout)
			w.do(os.Symlink(version, data+"_tmp"))
			w.do(os.Rename(data+"_tmp", data))
			w.expect("applied "+timeout, "<nil>")
		}
	})
}

func TestAHalfWrittenFileIsNotApplied(t *testing.T) {
	watching(t, func(w watched) {
		for _, text := range []string{"", "timeout: 5m", "timeout: 5ms"} {
			time.Sleep(1200 * time.Millisecond)
			w.write(w.path, text)
		}
		w.expect("applied 5ms", "<nil>")
	})
}

func TestAFaultIsReportedOnceAndSoIsItsEnd(t *testing.T) {
	watching(t, func(w watched) {
		for _, fault := range []struct {
			want   string
			create func()
		}{
			{"p.yaml:1: timeout", func() { w.write(w.path, "timeout: 2") }},
			{"is empty", func() { w.write(w.path, "") }},
			{"is empty", func() { w.write(w.path, "# timeout: 1s") }},
			{"over the limit", func() { w.write(w.path, strings.Repeat("#", MaxSize+1)) }},
			{"refused", func() { w.write(w.path, "shadow: on") }},
			{"no such file", func() {}},
			{"too many levels", func() { w.do(os.Symlink(w.path, w.path)) }},
			{"not a regular file", func() { w.do(os.Mkdir(w.path, 0o700)) }},
			{"not a regular file", func() { w.do(syscall.Mkfifo(w.path, 0o600)) }},
		} {
			w.do(os.Remove(w.path))
			fault.create()
			w.expect(fault.want)

			w.do(os.RemoveAll(w.path))
			w.write(w.path, "timeout: 1s")
			w.expect("applied 1s", "<nil>")
		}
	})
}
