package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"
)

// flushing flushes its answer after its query.
func flushing(db pool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		db.query(r)
		_, _ = io.WriteString(w, "rows")
		_ = http.NewResponseController(w).Flush()
	})
}

// proxyTo is a gateway to an upstream on loopback, which lasts as long as the process.
func proxyTo(upstream http.Handler) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: httptest.NewServer(upstream).Listener.Addr().String()})
	proxy.Transport, proxy.ErrorLog = &http.Transport{MaxIdleConnsPerHost: 1000}, log.New(io.Discard, "", 0)
	return proxy
}

// transfers reads an upload before its query, and sends a large file after it if asked to.
func transfers(db pool) http.Handler {
	file := make([]byte, 512<<10)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		db.query(r)
		if r.Header["Download"] != nil {
			_, _ = w.Write(file)
		}
	})
}

// thrashing is a database with 10 cores and no pool. Each further 10 queries that run at once
// cost it 15% more work.
type thrashing struct{ running atomic.Int64 }

func (db *thrashing) query(r *http.Request) {
	db.running.Add(1)
	defer db.running.Add(-1)
	for left := float64(takes(r)); left > 0 && r.Context().Err() == nil; {
		over := max(float64(db.running.Load())/10, 1)
		slowness, began := over*(1+0.15*(over-1)), time.Now()
		time.Sleep(min(time.Duration(left*slowness), 10*ms))
		left -= float64(time.Since(began)) / slowness
	}
}
