package scupper_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestLogObserver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, events := new(Log), new(Events)
		observer := scupper.Observers(scupper.LogObserver(slog.New(slog.NewTextHandler(log, nil))), nil, events)
		flood := scupper.Event{Kind: scupper.EventRefused, Guard: "api", Rule: "ip", Reason: scupper.ReasonRateLimited, Key: "192.0.2.1", Route: "/search", Threshold: "10/s"}
		Parallel(100, func(int) { observer.Observe(flood) })
		observer.Observe(scupper.Event{Kind: scupper.EventAdmitted})
		observer.Observe(scupper.Event{Kind: scupper.EventShadowRefused, Guard: "api", Rule: "token", Key: "hunter2"})
		observer.Observe(scupper.Event{Kind: scupper.EventStateChanged, Guard: "api", From: "normal", To: "fallback", Err: errors.New("down")})
		time.Sleep(10 * time.Second)
		observer.Observe(flood)

		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		wants := []string{
			"guard=api rule=ip reason=rate_limited route=/search threshold=10/s retry_after=0s suppressed=0 key=192.0.2.1",
			"would refuse", "from=normal to=fallback error=down", "suppressed=99",
		}
		if len(lines) != len(wants) || strings.Contains(log.String(), "hunter2") {
			t.Fatalf("log:\n%s", log)
		}
		for i, want := range wants {
			if !strings.Contains(lines[i], want) {
				t.Errorf("line %q lacks %q", lines[i], want)
			}
		}
		Equal(t, "refusals seen by the other observer", len(events.Of(scupper.EventRefused)), 101)
	})
}
