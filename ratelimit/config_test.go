package ratelimit_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
)

func TestBadConfigNamesTheField(t *testing.T) {
	type config = ratelimit.Config
	for field, spoil := range map[string]func(*config){
		"Rules is empty":             func(c *config) { c.Rules = nil },
		"Name is required":           func(c *config) { c.Store = Must(store.NewMemory(store.MemoryConfig{})) },
		"Name: ":                     func(c *config) { c.Name = "a\r\nb" },
		"Headers":                    func(c *config) { c.Headers = 9 },
		"Outage":                     func(c *config) { c.Outage = 9 },
		"Replicas":                   func(c *config) { c.Replicas = -1 },
		"MaxWait":                    func(c *config) { c.MaxWait = -1 },
		"Rules[1].Name: ":            func(c *config) { c.Rules[1].Name = "" },
		`Rules[1].Name "a" is used`:  func(c *config) { c.Rules[1].Name = "a" },
		"Rules[0].Limit.Count is 0":  func(c *config) { c.Rules[0].Limit = ratelimit.Limit{} },
		"Rules[0].Limit.Count is -":  func(c *config) { c.Rules[0].Limit.Count = -1 },
		"Rules[0].Limit.Per is 0":    func(c *config) { c.Rules[0].Limit.Per = 0 },
		"Rules[0].Limit.Per is 256":  func(c *config) { c.Rules[0].Limit.Per = math.MaxInt64 },
		"Rules[0].Limit.Burst":       func(c *config) { c.Rules[0].Limit.Burst = -1 },
		"Rules[0].Fallback.Count":    func(c *config) { c.Rules[0].Fallback.Per = time.Second },
		"Rules[0].Fallback has no":   func(c *config) { c.Rules[0].Fallback, c.Outage = limit("1/s"), store.PolicyAllow },
		"Rules[0].HotKeys":           func(c *config) { c.Rules[0].HotKeys, c.Rules[0].Meter = true, "rows" },
		"Rules[0].Missing":           func(c *config) { c.Rules[0].Missing = 9 },
		"Rules[0].Key":               func(c *config) { c.Rules[0].Global, c.Rules[0].Key = true, keyfunc.Peer() },
		"Rules[0].Reserve":           func(c *config) { c.Rules[0].Reserve = math.NaN() },
		"Rules[0].Routes needs":      func(c *config) { c.Rules[0].Routes = []string{"/"} },
		"Rules[0].Routes[0]":         func(c *config) { c.Rules[0].Routes, c.Route = []string{"login"}, keyfunc.Route(nil) },
		`Rules[0].Routes[0]: "GET,`:  func(c *config) { c.Rules[0].Routes, c.Route = []string{"GET,POST /a"}, keyfunc.Route(nil) },
		`Rules[0].Routes[0]: "POST/`: func(c *config) { c.Rules[0].Routes, c.Route = []string{"POST/a"}, keyfunc.Route(nil) },
		"Rules has 65": func(c *config) {
			for i := range 63 {
				c.Rules = append(c.Rules, ratelimit.Rule{Name: strconv.Itoa(i), Limit: limit("1/s")})
			}
		},
	} {
		c := config{Rules: []ratelimit.Rule{{Name: "a", Limit: limit("1/s")}, {Name: "b", Limit: limit("1/s")}}}
		spoil(&c)
		_, err := ratelimit.New(c)
		ErrorNames(t, err, "Config."+field)
	}
}
