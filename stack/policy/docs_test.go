package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

func TestThePoliciesInTheDocsParse(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```ya?ml\n(.*?)```")
	otherYAML := regexp.MustCompile(`(?m)^(apiVersion|spec|groups|scrape_configs):`) // of Kubernetes and Prometheus
	pages := slices.Concat([]string{"../../README.md"}, Must(filepath.Glob("../../docs/*.md")), Must(filepath.Glob("../../examples/*/*.md")))
	parsed := 0
	for _, page := range pages {
		text := Must(os.ReadFile(page))
		for _, at := range blocks.FindAllSubmatchIndex(text, -1) {
			block := text[at[2]:at[3]]
			if otherYAML.Match(block) {
				continue
			}
			linesAbove := strings.Repeat("\n", strings.Count(string(text[:at[2]]), "\n"))
			if _, err := Parse(page, append([]byte(linesAbove), block...)); err != nil {
				t.Error(err)
			}
			parsed++
		}
	}
	Equal(t, "found a policy", parsed > 0, true)
}

func TestTheReferenceHasARowForEachKey(t *testing.T) {
	page := string(Must(os.ReadFile("../../docs/policy.md")))
	for heading, keys := range map[string][]key{
		"The service and its routes": append(policyKeys(&Policy{}), routeKeys(&Route{})...),
		"Clients":                    clientsKeys(&keyfunc.Proxies{}),
		"Plans":                      planKeys(&Plan{}),
		"Login":                      loginKeys(&Login{}),
		"Hosts":                      hostKeys(&Host{}),
	} {
		_, section, _ := strings.Cut(page, "## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		for _, k := range keys {
			Equal(t, heading+" has "+k.name, strings.Contains(section, "\n| `"+k.name+"` |"), true)
		}
	}
}
