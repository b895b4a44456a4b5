package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestRulesInPromtool(t *testing.T) {
	promtool := tool(t, "promtool")
	run(t, promtool, "check", "rules", "prometheus/recording.yml", "prometheus/alerts.yml")
	run(t, promtool, "test", "rules", "prometheus/alerts_test.yml", "prometheus/baseline_test.yml")
}

func TestEveryAlertHasACaseAndARunbookHeading(t *testing.T) {
	cases := read("prometheus/alerts_test.yml") + read("prometheus/baseline_test.yml")
	headings := find(t, `(?m)^##+ (.*)`, strings.ToLower(read("../../docs/runbook.md")))
	alerts := read("prometheus/alerts.yml")
	names, anchors := find(t, `- alert: (\w+)`, alerts), find(t, `runbook_url: \S+/docs/runbook\.md#(\S+)`, alerts)
	if len(names) != len(anchors) {
		t.Fatalf("%d alerts have %d links to the runbook", len(names), len(anchors))
	}
	for i, name := range names {
		if !strings.Contains(cases, `alertname="`+name+`"`) {
			t.Errorf("no case makes %s fire", name)
		}
		if !slices.ContainsFunc(headings, func(h string) bool { return strings.ReplaceAll(h, " ", "-") == anchors[i] }) {
			t.Errorf("%s links to #%s, which the runbook lacks", name, anchors[i])
		}
	}
}

// queries returns the PromQL of the dashboard and of the KEDA trigger.
func queries(t *testing.T) []string {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(read("grafana/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	all := find(t, `query: (.*)`, read("kubernetes/keda.yaml"))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	return all
}

func TestQueriesParseInPromtool(t *testing.T) {
	rules := []byte("groups:\n- name: queries\n  rules:\n")
	for i, query := range queries(t) {
		rules = fmt.Appendf(rules, "  - {record: query%d, expr: %q}\n", i, query)
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	write(t, file, string(rules))
	run(t, tool(t, "promtool"), "check", "rules", file)
}

var (
	selector = regexp.MustCompile(`([\w:]*scupper_[\w:]+)(\{.*?\})?`)
	label    = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
)

// exported takes a shop through trouble, since a metric appears only once it has a
// value, and returns each metric with its labels.
func exported(t *testing.T) map[string][]string {
	redis := redistest.Start(t)
	shop := startShop(t, service.Config{Redis: redis.Client()})
	found := map[string][]string{}
	until := func(metric, line string, headers ...string) {
		Eventually(t, "the shop exports "+metric, func() bool {
			send(t, http.DefaultClient, shop.addr, line, "{}", headers...)
			send(t, http.DefaultClient, shop.addr, "GET /products", "")
			page := Serve(shop.Internal.Handler, Request("GET /metrics")).Body.String()
			for _, series := range selector.FindAllStringSubmatch(page, -1) {
				for _, name := range label.FindAllStringSubmatch(series[2], -1) {
					found[series[1]] = append(found[series[1]], name[1])
				}
			}
			return found[metric] != nil
		})
	}
	until("scupper_queue_attempts_total", "POST /exports", "Authorization", "Bearer "+service.Token(secret, "account"), "X-Forwarded-For", "192.0.2.1")
	shop.SetDatabaseDown(true)
	until("scupper_stale_responses_total", "GET /healthz")
	redis.Kill()
	until("scupper_state", "GET /healthz")
	return found
}

func TestOnlyMetricsOfTheShopAreNamed(t *testing.T) {
	known := exported(t)
	recording := read("prometheus/recording.yml")
	for _, name := range find(t, `record: (\S+)`, recording) {
		level, _, _ := strings.Cut(name, ":")
		known[name] = strings.Split(level, "_") // a recorded name begins with its labels
	}
	texts := append(queries(t), recording, read("prometheus/alerts.yml"), read("../../docs/runbook.md"), read("../../docs/rollout.md"))
	texts = append(texts, find(t, `label_values\((.*)\)`, read("grafana/dashboard.json"))...)
	for _, use := range selector.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		labels, ok := known[use[1]]
		if !ok {
			t.Errorf("%s is not among %v", use[1], slices.Sorted(maps.Keys(known)))
			continue
		}
		for _, name := range label.FindAllStringSubmatch(use[2], -1) {
			if name[1] != "job" && !slices.Contains(labels, name[1]) {
				t.Errorf("%s has no label %s", use[1], name[1])
			}
		}
	}
}
