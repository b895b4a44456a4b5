package policy

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

const shop = `clients: {header: X-Forwarded-For, trusted: [10.0.0.0/8]}
limit: 20/s burst 40 # each address
user_limit: 600/min
timeout: 2s
plans:
  pro: {limit: 6000/min, priority: high}
routes:
  GET /search: {concurrency: 20, stale: shared}
  GET /users/{id}:
  POST /checkout: {priority: critical, timeout: off, shadow: false}
login: {route: POST /login, account: email, failures: [401], per_account: 5/15m}
hosts:
  api.example.com: {timeout: 500ms, attempts: 2, breaker: on}
`

const shopJSON = `	{
	"clients": {"header":"X-Forwarded-For","trusted":["10.0.0.0\/8"]},
	"limit":	"20/s burst 40", "user_limit": "600/min", "timeout": "2s",
	"plans": {"pro": {"limit": "6000/min", "priority": "high"}},
	"routes": {
		"GET /search": {"concurrency": 20, "stale": "shared"},
		"GET /users/{id}": {},
		"POST /checkout": {"priority": "critical", "timeout": "off", "shadow": false}
	},
	"login": {"route": "POST /login", "account": "email", "failures": [401], "per_account": "5/15m"},
	"hosts": {"api.example.com": {"timeout": "500ms", "attempts": 2, "breaker": true}}
}
	`

func parse(text string) (*Policy, error) { return Parse("p.yaml", []byte(text)) }

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := &Policy{
		Clients:   &keyfunc.Proxies{Header: "X-Forwarded-For", Trusted: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
		Limit:     ratelimit.Limit{Count: 20, Per: time.Second, Burst: 40},
		UserLimit: ratelimit.Limit{Count: 600, Per: time.Minute},
		Timeout:   2 * time.Second,
		Plans:     map[string]Plan{"pro": {ratelimit.Limit{Count: 6000, Per: time.Minute}, scupper.PriorityHigh}},
		Routes: map[string]Route{
			"GET /search":     {Concurrency: 20, Stale: StaleShared},
			"GET /users/{id}": {},
			"POST /checkout":  {Priority: new(scupper.PriorityCritical), Timeout: Off, Shadow: new(false)},
		},
		Login: &Login{Route: "POST /login", Account: "email", Failures: []int{401}, PerAccount: ratelimit.Limit{Count: 5, Per: 15 * time.Minute}},
		Hosts: map[string]Host{"api.example.com": {Timeout: 500 * time.Millisecond, Attempts: 2, Breaker: new(true)}},
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(shop) }
	for name, text := range map[string]string{
		"clean":           shop,
		"JSON with tabs":  shopJSON,
		"JSON on Windows": "\uFEFF" + strings.ReplaceAll(shopJSON, "\n", "\r\n"),
		"JSON in UTF-16":  inUTF16(binary.LittleEndian, shopJSON),
		"byte order mark": "\uFEFF" + shop,
		"UTF-16LE":        inUTF16(binary.LittleEndian, with("\n", "\r\n")),
		"UTF-16BE":        inUTF16(binary.BigEndian, shop),
		"CRLF":            with("\n", "\r\n"),
		"CR":              with("\n", "\r"),
		"trailing blanks": with("\n", " \t\n"),
		"blank lines":     with("\n", "\n\t\n  \n"),
		"empty documents": "---\n# none\n---\n" + shop + "---\n",
		"keys":            with("user_limit", "User Limit ", "per_account", "perAccount", "timeout", "TIMEOUT", "pro:", "Pro:"),
		"values":          with("2s", "2 Seconds", "500ms", "500 MS", "high", "' HIGH '", "shared", "Shared", "20/s burst", "20 / S  Burst"),
		"no-break spaces": with("2s", "2\u00a0s", "GET /search", "GET\u00a0/search", "POST /login", "POST\u00a0/login"),
		"truth":           with("false", "No", ": on", ": YES", ": off", ": None"),
		"single items":    with("[401]", "401", "[10.0.0.0/8]", "10.0.0.0/8"),
		"names":           with("GET /search", "get   /search", "POST /login", "post  /login", "api.example.com", "API.Example.com."),
		"anchors":         with("{concurrency: 20, stale: shared}", "{<<: [{concurrency: 20}, {concurrency: 9, stale: user}], stale: shared}", "{id}:", "{id}: &none {}", "{priority: c", "{<<: *none, priority: c"),
	} {
		got, err := parse(text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		got.source = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

var mistakes = map[string]string{
	"":                             "p.yaml: the file is empty",
	"# later\n---\n":               "p.yaml: the file is empty",
	"timeout: 1s\n---\nshadow: on": "p.yaml:2: a second document",
	"- timeout: 1s":                `p.yaml:1: want "name: value" pairs, not a list`,
	"shadow: on\ntimeout:\u00a01s\nstale: off": "a colon and a plain space",
	"timeout:1s":   "a colon needs a space",
	"\ntimout: 1s": `p.yaml:2: unknown field "timout"; the nearest is "timeout"`,
	"GET /a: {}":   `a route belongs directly under "routes"`,
	"routes:\n /a: {user_limit: 1/s, burst 2}":         `p.yaml:2: routes["/a"]: unknown field "burst 2"; a burst is part`,
	"timeout: 1s\nTimeout: 2s":                         `p.yaml:2: "Timeout" is a duplicate of "timeout" on line 1`,
	`{"shadow":true,` + "\n" + `"shadow":false}`:       `p.yaml:2: "shadow" is a duplicate`,
	"routes:\n GET /u/{a}:\n get /u/{b}:":              `p.yaml:3: routes: "get /u/{b}" is a duplicate of "GET /u/{a}" on line 2`,
	"hosts:\n a.io:\n A.io.:":                          `p.yaml:3: hosts: "A.io." is a duplicate`,
	"hosts:\n https://a.io:":                           "p.yaml:2: hosts: \"https://a.io\" must be",
	"hosts:\n defaults:":                               `misspelling of "default"`,
	"hosts: {a.io: {attempts: 101}}":                   `hosts["a.io"].attempts: is 101`,
	"routes:\n search:":                                `p.yaml:2: routes: "search" must be one pattern`,
	"routes: {GET /u/{id}: {}}":                        "put a route with a wildcard in quotes",
	"login: {route: POST /{t}/login}":                  "put a route with a wildcard in quotes",
	"routes:\n\t/a:":                                   "p.yaml:2: found character that cannot start any token",
	"# caf\xe9\ntimeout: 1s":                           "save the file as UTF-8",
	"timeout: 2":                                       "p.yaml:1: timeout: 2 is ambiguous without a unit; write 2s or 2ms",
	"timeout: 0s":                                      "zero is ambiguous",
	"timeout: -1s":                                     "is not a time",
	"timeout: s":                                       "is not a time",
	"timeout: 2s burst 3":                              "is not a time",
	"timeout: 5us":                                     "p.yaml:1: timeout: is 5µs, must be at least 1ms",
	"timeout:":                                         "timeout: has no value",
	"timeout: [1s]":                                    "want a single value",
	"concurrency: 0":                                   "zero is ambiguous",
	"concurrency: -1":                                  "not a whole number",
	"priority: hihg":                                   `the nearest is "high"`,
	"shadow: ture":                                     `the nearest is "true"`,
	"\nstale: shard":                                   `p.yaml:2: stale: "shard" is unknown; the nearest is "shared"`,
	"stale: yes":                                       "is ambiguous",
	"routes: {POST /a: {stale: user}}":                 "only GET and HEAD",
	"routes: {/a: {stale: user, stream: on}}":          "a stream has no stale copies",
	"user_limit: fast":                                 `user_limit: "fast": want a count and a period`,
	"limit: 1/s":                                       "p.yaml:1: limit: limits by address",
	"routes:\n /a:\n  limit: 1/s":                      `p.yaml:3: routes["/a"].limit: limits by address`,
	"login: {route: /in, account: a, failures: 401}":   "p.yaml:1: login: limits by address",
	"clients: direct\nlogin: {route: /in, account: a}": "p.yaml:2: login.failures: must list",
	"clients: direct\nlogin: {route: /in, account: a, failures: 4}":  "4 is not a status",
	"clients: direct\nlogin: {route: /in, account: a, failures: no}": `"no" is not a status`,
	"clients: drect\nlimit: 1/s":                                     `p.yaml:1: clients: want "direct"`,
	"clients: {}":                                                    `want "direct"`,
	"clients:\n header: X-Real-IP":                                   "p.yaml:2: clients.header: needs Trusted",
	"clients:\n header: X-Real-IP\n trusted:\n - 10.0.0/8":           "p.yaml:4: clients.trusted:",
	"routes: &a {<<: *a}":                                            "merges a mapping into itself",
}

func TestEachMistakeGetsOneErrorThatNamesIt(t *testing.T) {
	for text, want := range mistakes {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAllMistakesAreReportedInOrder(t *testing.T) {
	_, err := parse("limit: 1/s\ntimeout: 2\nstale: x\nshdow: on\n")
	lines := strings.Split(err.Error(), "\n")
	Equal(t, "errors", len(lines), 4)
	for i, line := range lines {
		Equal(t, line, strings.HasPrefix(line, fmt.Sprintf("p.yaml:%d: ", i+1)), true)
	}
}

func TestInputIsBounded(t *testing.T) {
	_, err := parse("{}" + strings.Repeat(" ", MaxSize-1))
	ErrorNames(t, err, "over the limit of 2 MiB")

	_, err = parse(strings.Repeat("x: 1\n", 20_000))
	ErrorNames(t, err, "stopped after 100 errors")

	_, err = parse("limit: " + strings.Repeat("[", 100_000))
	ErrorNames(t, err, "p.yaml")

	var bomb strings.Builder
	bomb.WriteString("routes:\n /0: &a0 {}\n")
	for i := range 12 {
		fmt.Fprintf(&bomb, " /%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	_, err = parse(bomb.String())
	ErrorNames(t, err, "aliases expand")
}

func TestWorkGrowsInStepWithTheRoutes(t *testing.T) {
	allocations := func(routes int) float64 {
		mux := http.NewServeMux()
		var text strings.Builder
		text.WriteString("clients: direct\nroutes:\n")
		for i := range routes {
			mux.Handle(fmt.Sprintf("GET /r%d/{id}", i), OK)
			fmt.Fprintf(&text, "  GET /r%d/{id}: {limit: 10/s, timeout: 2s}\n", i)
		}
		return testing.AllocsPerRun(1, func() {
			p := Must(parse(text.String()))
			Equal(t, "error", p.CheckRoutes(keyfunc.Route(mux)), nil)
			Equal(t, "routes", len(p.Resolve().Routes), routes)
		})
	}
	if few, many := allocations(500), allocations(5000); many > 12*few {
		t.Errorf("ten times the routes took %.0f times the allocations", many/few)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(shop)
	f.Add(shopJSON)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parse(text)
		if err != nil {
			ErrorNames(t, err, "p.yaml")
			return
		}
		p.source = nil
		Equal(t, "the check of the Go value", p.Check(), nil)
		Equal(t, "routes", len(p.Resolve().Routes), len(p.Routes))
	})
}
