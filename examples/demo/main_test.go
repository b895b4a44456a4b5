package main

import (
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/load"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestEveryScenePrintsARowForEachGroupAndTake(t *testing.T) {
	for _, s := range scenes {
		var out strings.Builder
		Equal(t, "error", s.play(&out, 100*time.Millisecond), nil)
		for _, group := range s.groups {
			Equal(t, "rows of "+group.Name, strings.Count(out.String(), "\n  "+group.Name), len(s.takes))
		}
	}
}

func TestRateLimitsRefuseOnlyTheFlood(t *testing.T) {
	results := Must(scenes[0].run(service.Config{Without: service.Shedder}, troubleStart+time.Second))
	for name, samples := range results {
		limited := samples.Percent(func(s load.Sample) bool { return s.Status == 429 })
		Equal(t, name+" is limited", limited > 0, name == "flooding")
	}
}
