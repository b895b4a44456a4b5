package scupper

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/admissions"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/series"
	"github.com/scupper-go/scupper/internal/stripe"
)

// logInterval keeps a flood to a few lines a minute for each rule.
const logInterval = 10 * time.Second

// LogObserver returns an observer that logs refusals and changes of state. A
// nil logger means [slog.Default].
//
// Refusals are throttled to one line in ten seconds for each guard, rule and
// reason. A line describes one refusal and counts those left out since the line
// before. A key is logged in clear only if it is an IP address; any other is
// hashed, in case it is a secret.
func LogObserver(logger *slog.Logger) Observer {
	o := &logObserver{logger: logger, start: clock.Now()}
	o.shortcut = admissions.Ignored(o)
	o.topics.Make = func(logTopic) *logThrottle { return new(logThrottle) }
	o.topics.Overflow = func(logTopic) logTopic { return logTopic{} }
	return o
}

type logObserver struct {
	shortcut
	logger *slog.Logger
	start  time.Duration
	topics series.Table[logTopic, *logThrottle]
}

type logTopic struct {
	guard, rule string
	kind        EventKind
	reason      Reason
}

type logThrottle struct {
	suppressed stripe.Counter
	next       atomic.Int64 // since start
}

func (o *logObserver) Observe(e Event) {
	switch e.Kind {
	case EventRefused:
		o.logRefusal("scupper: refused", e)
	case EventShadowRefused:
		o.logRefusal("scupper: would refuse", e)
	case EventStateChanged:
		o.log("scupper: state changed", e, slog.String("from", e.From), slog.String("to", e.To))
	default:
	}
}

func (o *logObserver) logRefusal(message string, e Event) {
	suppressed, due := o.due(logTopic{e.Guard, e.Rule, e.Kind, e.Reason})
	if !due {
		return
	}
	o.log(message, e,
		slog.String("reason", e.Reason.String()),
		slog.String("route", e.Route),
		slog.String("threshold", e.Threshold),
		slog.Duration("retry_after", e.Duration),
		slog.Int("suppressed", suppressed))
}

// due reports whether a line on the topic may be written now, and how many were
// held back before it.
func (o *logObserver) due(topic logTopic) (suppressed int, ok bool) {
	throttle, now := o.topics.Get(topic), clock.Now()-o.start
	if next := throttle.next.Load(); int64(now) >= next {
		ok = throttle.next.CompareAndSwap(next, int64(now+logInterval))
	}
	if !ok {
		throttle.suppressed.At(stripe.Local()).Add(1)
		return 0, false
	}
	return int(throttle.suppressed.Take()), true
}

func (o *logObserver) log(message string, e Event, details ...slog.Attr) {
	attrs := []slog.Attr{slog.String("guard", e.Guard)}
	if e.Rule != "" {
		attrs = append(attrs, slog.String("rule", e.Rule))
	}
	attrs = append(attrs, details...)
	if e.Key != "" {
		attrs = append(attrs, slog.String("key", digest.UnlessAddress(e.Key)))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	level := slog.LevelWarn
	if e.To == StateNormal {
		level = slog.LevelInfo
	}
	cmp.Or(o.logger, slog.Default()).LogAttrs(context.Background(), level, message, attrs...)
}
