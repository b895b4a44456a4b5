package scupper

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
)

const (
	// logInterval keeps a flood to a few lines a minute for each rule.
	logInterval = 10 * time.Second

	// maxLogTopics is far more than configuration gives rise to. Topics past it
	// share one throttle.
	maxLogTopics = 1024
)

// LogObserver returns an observer that logs refusals and changes of state. A
// nil logger means [slog.Default].
//
// Refusals are throttled to one line in ten seconds for each guard, rule and
// reason. A line describes one refusal and counts those left out since the line
// before. A key is logged in clear only if it is an IP address; any other is
// hashed, in case it is a secret.
func LogObserver(logger *slog.Logger) Observer {
	return &logObserver{logger: logger, start: time.Now(), topics: map[logTopic]*logThrottle{}}
}

type logObserver struct {
	logger *slog.Logger
	start  time.Time

	mu       sync.Mutex
	topics   map[logTopic]*logThrottle
	overflow logThrottle
}

type logTopic struct {
	guard, rule string
	kind        EventKind
	reason      Reason
}

type logThrottle struct {
	next       time.Duration // since start
	suppressed int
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
	now := time.Since(o.start)
	o.mu.Lock()
	defer o.mu.Unlock()
	throttle := o.topics[topic]
	if throttle == nil {
		throttle = &o.overflow
		if len(o.topics) < maxLogTopics {
			throttle = new(logThrottle)
			o.topics[topic] = throttle
		}
	}
	if now < throttle.next {
		throttle.suppressed++
		return 0, false
	}
	suppressed = throttle.suppressed
	*throttle = logThrottle{next: now + logInterval}
	return suppressed, true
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
