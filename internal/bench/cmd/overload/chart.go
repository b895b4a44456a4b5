package main

import (
	"fmt"
	"os"
	"strings"
)

var (
	chartLoads  = []float64{0.7, 2, 5, 10}
	chartColors = []string{"#0b7a55", "#8b949e", "#d1491f", "#2f6fde", "#a347ba", "#c29000"}
)

// drawChart floods the 2 ms handler behind each guard at each load, once.
func drawChart(path string) error {
	x := func(times float64) float64 { return 60 + 46*times }
	y := func(percent float64) float64 { return 270 - 2.2*percent }
	var svg strings.Builder
	text := func(x, y float64, anchor, color, words string) {
		fmt.Fprintf(&svg, `<text x="%.0f" y="%.0f" text-anchor="%s" fill="%s">%s</text>`+"\n", x, y, anchor, color, words)
	}
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" width="700" height="320" font-family="sans-serif" font-size="13">` + "\n")
	svg.WriteString(`<rect width="700" height="320" fill="#fff"/>` + "\n")
	text(x(0), 24, "start", "#222", "Answered within 500 ms, as a share of capacity: 2 ms of CPU a request")
	text(x(5), 310, "middle", "#555", "Offered load, as a multiple of capacity")
	for percent := 0.0; percent <= 100; percent += 25 {
		fmt.Fprintf(&svg, `<path d="M%.0f %.0fH%.0f" stroke="#e2e5e9"/>`+"\n", x(0), y(percent), x(10))
		text(x(0)-8, y(percent)+4, "end", "#555", fmt.Sprint(percent, "%"))
	}
	for _, times := range chartLoads {
		text(x(times), 290, "middle", "#555", fmt.Sprint(times, "x"))
	}
	spins := calibrate()
	for i, guard := range append([]string{"scupper"}, allPeers...) {
		var points []string
		for _, times := range chartLoads {
			c := flood("cpu-2ms", times)
			figures, err := c.run(guard, spins)
			if err != nil {
				return err
			}
			fmt.Printf("%-30s %-19s %s\n", c.name, guard, medians([][]figure{figures}))
			points = append(points, fmt.Sprintf("%.0f,%.0f", x(times), y(figures[0].value)))
		}
		fmt.Fprintf(&svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2.5"/>`+"\n", strings.Join(points, " "), chartColors[i])
		text(x(10)+20, y(100)+10+22*float64(i), "start", chartColors[i], "— "+guard)
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
