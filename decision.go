package scupper

import (
	"log/slog"
	"slices"
	"strconv"
	"time"
)

// Decision is what one guard did with a request that it did not simply let through.
type Decision struct {
	Kind        EventKind // EventRefused, EventShadowRefused, or EventAdmitted after a wait
	Guard, Rule string
	Reason      Reason
	Waited      time.Duration
}

// Decisions returns the request's refusals, shadow refusals and waits, in order. The refusal of a
// call that the handler made is among them if the handler passed it to [WriteError].
func (rec *Record) Decisions() []Decision {
	var all []Decision
	for _, d := range rec.shared().Decisions {
		all = append(all, Decision{EventKind(d.Kind), d.Guard, d.Rule, Reason(d.Reason), d.Waited})
	}
	rej := rec.Rejection()
	if rej != nil && !slices.ContainsFunc(all, func(d Decision) bool {
		return d.Kind == EventRefused && d.Guard == rej.Guard && d.Reason == rej.Reason
	}) {
		all = append(all, Decision{Kind: EventRefused, Guard: rej.Guard, Rule: rej.Rule, Reason: rej.Reason})
	}
	return all
}

// Attr returns the request's decisions for an access log, as a group named "scupper". It holds the
// guard, rule and reason of the refusal, and the time waited at all guards. A shadow refusal is in
// an inner group named "shadow", the next in "shadow_2", and so on. For a request that was simply
// admitted the group is empty, and slog leaves it out.
func (rec *Record) Attr() slog.Attr {
	var (
		refusal, shadows []slog.Attr
		waited           time.Duration
	)
	for _, d := range rec.Decisions() {
		waited += d.Waited
		switch d.Kind {
		case EventRefused:
			refusal = d.attrs()
		case EventShadowRefused:
			name := "shadow"
			if len(shadows) > 0 {
				name += "_" + strconv.Itoa(len(shadows)+1)
			}
			shadows = append(shadows, slog.GroupAttrs(name, d.attrs()...))
		default:
		}
	}
	attrs := refusal
	if waited > 0 {
		attrs = append(attrs, slog.Duration("waited", waited))
	}
	return slog.GroupAttrs("scupper", append(attrs, shadows...)...)
}

func (d Decision) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("guard", d.Guard)}
	if d.Rule != "" {
		attrs = append(attrs, slog.String("rule", d.Rule))
	}
	return append(attrs, slog.String("reason", d.Reason.String()))
}
