package stack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/stack/policy"
)

// stateInvalid is the state of a policy file that has been refused.
const stateInvalid = "invalid"

// loadPolicy puts the first policy in force, and follows its file.
func (s *Stack) loadPolicy() error {
	if s.config.PolicyFile == "" {
		return s.SetPolicy(s.config.Policy)
	}
	p, err := policy.Load(s.config.PolicyFile)
	if err != nil {
		return fmt.Errorf("stack: %w", err)
	}
	if err := s.SetPolicy(p); err != nil {
		return err
	}
	s.stopWatching = policy.Watch(p, s.SetPolicy, s.reportReload)
	return nil
}

// SetPolicy replaces the policy, as a changed file does. Buckets, circuits and the work in
// progress are kept. After an error nothing has changed. Nil is the policy that sets nothing.
func (s *Stack) SetPolicy(p *policy.Policy) error {
	p = cmp.Or(p, new(policy.Policy))
	s.mu.Lock()
	defer s.mu.Unlock()
	err := p.Check()
	if err == nil {
		err = s.apply(p, s.front)
	}
	if err != nil {
		return fmt.Errorf("stack: %w", err)
	}
	return nil
}

// reportReload tells the log, the metrics and the console what became of a changed file.
func (s *Stack) reportReload(err error) {
	event := scupper.Event{Kind: scupper.EventStateChanged, Guard: s.name("policy"), From: stateInvalid, To: scupper.StateNormal}
	if err == nil {
		s.logger.Info("scupper: the policy was reloaded", "file", s.config.PolicyFile)
	} else {
		s.logger.Error("scupper: the policy file was refused", "file", s.config.PolicyFile, "error", err)
		err = fmt.Errorf("the file was refused, and the last good policy stays in force.\n%w", err)
		event.From, event.To, event.Err = scupper.StateNormal, stateInvalid, err
	}
	s.console.SetProblem(event.Guard, err)
	if s.invalid != (err != nil) {
		s.invalid = err != nil
		s.events.Emit(event)
	}
}

// apply puts a checked policy in force, whole or not at all. The front is nil before Wrap.
func (s *Stack) apply(p *policy.Policy, f *front) error {
	u, err := s.newSetup(p)
	if err != nil {
		return err
	}
	router, methods := s.config.Route, u.namedMethods()
	if f != nil {
		router = f.router
	}
	u.router = withMethods(router, methods)
	if f != nil {
		if err := s.checkProgram(u, router == nil && len(u.routes) > len(methods)); err != nil {
			return err
		}
	}
	// Guards that serve nothing take the settings first, so that those at work cannot refuse them.
	trial, err := s.newTunable(scupper.Options{}, nil)
	if err == nil {
		err = trial.set(u, s.key)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(s.set(u, s.key), s.resizeBulkheads(u)); err != nil {
		return err
	}
	if f != nil {
		s.link(u, f.next)
	}
	for _, e := range s.current.Swap(u).all {
		e.user.settle()
	}
	s.show(u)
	return nil
}

// checkProgram returns an error if u asks for routes or users that the program does not have.
func (s *Stack) checkProgram(u *setup, lacksRouter bool) error {
	if lacksRouter {
		return errors.New("the policy names routes, but the handler is not an *http.ServeMux; set Config.Route, as with keyfunc.Route(mux) or chiadapter.Route(router), or for a gateway Config.RoutesFromPolicy")
	}
	if err := u.policy.CheckRoutes(u.router); err != nil {
		return err
	}
	if setting := u.needsUsers(); setting != "" && !s.hasUsers.Load() {
		return fmt.Errorf("the policy has %s, but nothing names the user; put Stack.User after authentication, before calling Wrap", setting)
	}
	return nil
}

// needsUsers returns a setting that works only after [Stack.User], or "".
func (u *setup) needsUsers() string {
	if len(u.resolved.Plans) > 0 {
		return "plans"
	}
	for _, e := range u.all {
		where := ""
		if e.pattern != "" {
			where = fmt.Sprintf(" on %q", e.pattern)
		}
		switch {
		case e.UserLimit != ratelimit.Limit{}:
			return "user_limit" + where
		case e.Stale == policy.StaleUser:
			return `"stale: user"` + where
		}
	}
	return ""
}

// show keeps on the console the guards that u uses, and no others.
func (s *Stack) show(u *setup) {
	wanted := map[admin.Guard]bool{s.deadlines: u.timeouts, s.limiter: u.limits, s.userLimiter: u.userLimits, s.logins.Limiter(): u.policy.Login != nil}
	for _, c := range u.caps {
		wanted[c.Bulkhead] = true
	}
	maps.DeleteFunc(wanted, func(_ admin.Guard, used bool) bool { return !used })
	s.console.Remove(slices.DeleteFunc(slices.Collect(maps.Keys(s.shown)), func(g admin.Guard) bool { return wanted[g] })...)
	added := slices.DeleteFunc(slices.Collect(maps.Keys(wanted)), func(g admin.Guard) bool { return s.shown[g] })
	if err := s.console.Add(added...); err != nil {
		s.logger.Error("scupper: the console cannot show a guard", "error", err)
	}
	s.shown = wanted
}
