package stack_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
)

func TestAReloadRefillsNoBucketOfManyPlans(t *testing.T) {
	plans := func(limit string) string {
		text := "plans:\n"
		for i := range 40 {
			text += fmt.Sprintf("  p%d: {limit: %s}\n", i, limit)
		}
		return text
	}
	a := newApp(t, plans("1/h"), stack.Config{})
	a.answers("200 429", "GET /my/a", "X-Who", "ann p7")
	a.set(plans("3/d"))
	a.answers("429", "GET /my/a", "X-Who", "ann p7")
}

func TestAReloadRefillsNoBucketOfARouteThatLeavesTheShadow(t *testing.T) {
	const text = "{shadow: true, plans: {pro: {limit: %s}}, routes: {GET /my/a: {shadow: false}}}"
	a := newApp(t, fmt.Sprintf(text, "1/h"), stack.Config{})
	a.answers("200 429", "GET /my/a", "X-Who", "ann pro")
	a.set(fmt.Sprintf(text, "3/d"))
	a.answers("429", "GET /my/a", "X-Who", "ann pro")
}

func TestHotKeysInThePolicy(t *testing.T) {
	shared := Must(store.NewMemory(store.MemoryConfig{}))
	a := newApp(t, "{clients: direct, limit: 1000000/d, hot_keys: true}", stack.Config{Name: "shop", Store: shared})
	Eventually(t, "a request that does not reach the store", func() bool {
		before := shared.Stats().Paid
		a.answers("200", "GET /a")
		return shared.Stats().Paid == before
	})
	_, err := policy.Parse("p.yaml", []byte("routes: {/a: {hot_keys: true}}"))
	ErrorNames(t, err, "hot_keys")
}

func TestALimitOfTimeInThePolicy(t *testing.T) {
	s := Must(stack.New(stack.Config{Policy: Must(policy.Parse("p.yaml", []byte("{clients: direct, limit: 20 ms of work a day}")))}))
	defer s.Close()
	h := Must(s.Wrap(Sleeping(30 * time.Millisecond)))
	Equal(t, "the first status", Serve(h, Request("GET /")).Code, 200)
	Equal(t, "the second status", Serve(h, Request("GET /")).Code, 429)
}
