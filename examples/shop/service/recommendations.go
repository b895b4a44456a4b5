package service

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// Recommender is another team's service, which the shop calls. It is slow, and one
// call in ten fails.
type Recommender struct {
	// Hung makes it stop answering.
	Hung atomic.Bool
}

func (s *Recommender) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(5*time.Millisecond + rand.N(10*time.Millisecond))
	switch {
	case s.Hung.Load():
		<-r.Context().Done()
	case rand.N(10) == 0:
		http.Error(w, "try again", http.StatusBadGateway)
	default:
		first := rand.N(len(products) - 1)
		respond(w, r, products[first:first+2], nil)
	}
}

func bestSellers(w http.ResponseWriter, r *http.Request) { respond(w, r, products[:2], nil) }

// related makes a common mistake: it calls another service inside a transaction.
// Unguarded, a recommender that hangs takes every connection, and checkout with it.
func (c *catalogue) related(w http.ResponseWriter, r *http.Request) {
	related := products[:2] // the best sellers, if there is nothing better
	err := c.db.transaction(r.Context(), func() {
		if recommended, err := c.recommend(r.Context(), r.PathValue("id")); err == nil {
			related = recommended
		}
	})
	respond(w, r, related, err)
}

func (c *catalogue) recommend(ctx context.Context, id string) (recommended []product, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.recommender+"/?product="+url.QueryEscape(id), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the recommender answered %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&recommended)
	return recommended, err
}
