// Command ratios reads the output of several benchmark runs and prints, for each
// scene, every contender's median and its ratio to scupper's.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)$`)

// result is one contender's readings in one scene, by unit.
type result struct {
	units    []string
	readings map[string][]float64
}

func (r *result) median(unit string) float64 {
	sorted := slices.Sorted(slices.Values(r.readings[unit]))
	return sorted[len(sorted)/2]
}

func main() {
	var names []string
	results, failed := map[string]*result{}, false
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		match := resultLine.FindStringSubmatch(lines.Text())
		if match == nil {
			if strings.Contains(lines.Text(), "FAIL") || strings.Contains(lines.Text(), "_test.go:") {
				failed = true
				log.Print(lines.Text())
			}
			continue
		}
		r := results[match[1]]
		if r == nil {
			r = &result{readings: map[string][]float64{}}
			results[match[1]], names = r, append(names, match[1])
		}
		for pair := range slices.Chunk(strings.Fields(match[2]), 2) {
			value, err := strconv.ParseFloat(pair[0], 64)
			if unit := pair[len(pair)-1]; err == nil {
				if r.readings[unit] == nil {
					r.units = append(r.units, unit)
				}
				r.readings[unit] = append(r.readings[unit], value)
			}
		}
	}
	if err := report(names, results); err != nil {
		log.Fatal(err)
	}
	if failed || len(names) == 0 {
		log.Fatal("a benchmark failed, or none ran")
	}
}

func report(names []string, results map[string]*result) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, name := range names {
		r, row := results[name], name+"\t"
		if ours := results[path.Dir(name)+"/scupper"]; ours != nil && ours != r && len(r.units) > 0 {
			row += fmt.Sprintf("%.2fx", r.median(r.units[0])/ours.median(r.units[0]))
		}
		for _, unit := range r.units {
			row += "\t" + strconv.FormatFloat(r.median(unit), 'f', -1, 64) + " " + unit
		}
		if _, err := fmt.Fprintln(table, row); err != nil {
			return err
		}
	}
	return table.Flush()
}
