// Command overload floods a server behind each load shedder and reports what was
// answered in time. This process sends the load, and each server is a process of
// its own on another core. All traffic stays on loopback. It needs Linux's taskset.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
)

func main() {
	var s server
	flag.StringVar(&s.workload, "serve", "", "run as the server, with this workload")
	flag.StringVar(&s.guard, "guard", "none", "the server's guard")
	flag.IntVar(&s.spinsPerMS, "spins", 0, "the server's loop iterations in a millisecond")
	only := flag.String("run", "", "run only the cases, named case/guard, that match this expression")
	rounds := flag.Int("rounds", 3, "runs of each case, of which the median is reported")
	chart := flag.String("chart", "", "draw goodput against offered load in this SVG file, and run nothing else")
	handshakes := flag.Bool("handshakes", false, "flood a TLS server with new connections, and run nothing else")
	flag.Parse()

	if s.workload != "" {
		log.Fatal(s.serve())
	}
	err := takeCore()
	switch {
	case err != nil:
	case *chart != "":
		err = drawChart(*chart)
	case *handshakes:
		err = reportHandshakes(*rounds)
	default:
		err = report(regexp.MustCompile(*only), *rounds)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func takeCore() error {
	if out, err := exec.Command("taskset", "-a", "-p", "-c", "1", strconv.Itoa(os.Getpid())).CombinedOutput(); err != nil {
		return fmt.Errorf("taskset: %w: %s", err, out)
	}
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(800) // the load's own pauses would count as the server's latency
	return nil
}

func report(only *regexp.Regexp, rounds int) error {
	spins := calibrate()
	for _, c := range cases() {
		for _, guard := range append([]string{cmp.Or(c.guard, "scupper")}, c.peers...) {
			if !only.MatchString(c.name + "/" + guard) {
				continue
			}
			var runs [][]figure
			for range rounds {
				figures, err := c.run(guard, spins)
				if err != nil {
					return err
				}
				runs = append(runs, figures)
			}
			fmt.Printf("%-36s %-19s %s\n", c.name, guard, medians(runs))
		}
	}
	return nil
}

// A figure is one measurement, and the format that prints it.
type figure struct {
	format string
	value  float64
}

func medians(runs [][]figure) string {
	var texts []string
	for i := range runs[0] {
		slices.SortFunc(runs, func(a, b []figure) int { return cmp.Compare(a[i].value, b[i].value) })
		median := runs[len(runs)/2][i]
		texts = append(texts, fmt.Sprintf(median.format, median.value))
	}
	return strings.Join(texts, ", ")
}
