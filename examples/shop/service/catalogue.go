package service

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/scupper-go/scupper"
)

type product struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Cents int    `json:"cents"`
}

var products = []product{
	{1, "Bilge pump", 4900}, {2, "Bronze scupper", 2350}, {3, "Mooring rope", 1800},
	{4, "Storm lantern", 3200}, {5, "Folding anchor", 7500}, {6, "Anchor chain", 6100},
}

type catalogue struct {
	db              *database
	orders, reviews atomic.Int64

	recommender string
	client      *http.Client
}

func (c *catalogue) list(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "public, max-age=10")
	respond(w, r, products, c.db.query(r.Context(), lookupTime))
}

func (c *catalogue) show(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	if id < 1 || id > len(products) {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "public, max-age=10")
	respond(w, r, products[id-1], c.db.query(r.Context(), lookupTime))
}

func (c *catalogue) search(w http.ResponseWriter, r *http.Request) {
	wanted := strings.ToLower(strings.TrimSpace(r.FormValue("q")))
	found := slices.DeleteFunc(slices.Clone(products), func(p product) bool { return !strings.Contains(strings.ToLower(p.Name), wanted) })
	respond(w, r, found, c.db.query(r.Context(), fullScanTime))
}

func (c *catalogue) review(w http.ResponseWriter, r *http.Request) {
	if err := c.db.query(r.Context(), orderTime); err != nil {
		scupper.WriteError(w, r, err)
		return
	}
	respond(w, r, map[string]int64{"review": c.reviews.Add(1)}, nil)
}

func (c *catalogue) checkout(w http.ResponseWriter, r *http.Request) {
	var cart struct{ Product int }
	if json.NewDecoder(r.Body).Decode(&cart) != nil || cart.Product < 1 || cart.Product > len(products) {
		http.Error(w, `send {"product": ID}`, http.StatusBadRequest)
		return
	}
	if err := c.db.query(r.Context(), orderTime); err != nil {
		scupper.WriteError(w, r, err)
		return
	}
	respond(w, r, map[string]int64{"order": c.orders.Add(1), "cents": int64(products[cart.Product-1].Cents)}, nil)
}

func respond[T any](w http.ResponseWriter, r *http.Request, value T, err error) {
	if err != nil {
		scupper.WriteError(w, r, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}
