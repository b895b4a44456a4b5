// Command gateway is a reverse proxy that a policy file configures.
//
//	go run ./examples/gateway -policy examples/gateway/scupper.yaml \
//		-upstream /=http://127.0.0.1:9000 -upstream /api/=http://127.0.0.1:9001
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/stack"
)

// gateway is what the flags say.
type gateway struct {
	policyFile string
	upstreams  upstreams
	maxBody    int64
	drainDelay time.Duration
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	g := gateway{upstreams: upstreams{}}
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	flag.StringVar(&g.policyFile, "policy", "scupper.yaml", "policy file, which is reloaded when it changes")
	flag.Func("upstream", "`PREFIX=URL` sends the paths under PREFIX to URL; may be repeated", g.upstreams.add)
	flag.Int64Var(&g.maxBody, "max-body", 10<<20, "most bytes in a request's body")
	flag.DurationVar(&g.drainDelay, "drain", 5*time.Second, "how long to keep serving after readiness fails at shutdown")
	flag.Parse()
	if len(g.upstreams) == 0 {
		return errors.New("give at least one -upstream, such as /=http://127.0.0.1:9000")
	}

	l, err := net.Listen("tcp", *addr)
	if err != nil {
		return err
	}
	defer l.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	slog.Info("gateway is starting", "addr", l.Addr())
	return g.serve(ctx, l)
}

// idleConnections is how many are kept to each upstream. net/http's 2 would have most requests dial.
const idleConnections = 200

// serve proxies requests until ctx ends, and then drains.
func (g *gateway) serve(ctx context.Context, l net.Listener) error {
	guards, err := stack.New(stack.Config{PolicyFile: g.policyFile, RoutesFromPolicy: true, DrainDelay: g.drainDelay})
	if err != nil {
		return err
	}
	defer guards.Close()

	transport := guards.Transport(&http.Transport{MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute})
	mux := http.NewServeMux()
	for prefix, target := range g.upstreams {
		mux.Handle(prefix, http.MaxBytesHandler(newProxy(target, transport), g.maxBody))
	}
	return guards.Serve(ctx, &http.Server{Handler: mux}, l) //nolint:gosec // Serve sets the timeouts
}

func newProxy(target *url.URL, transport http.RoundTripper) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.SetXForwarded()
		},
		Transport:    transport,
		ErrorHandler: scupper.WriteProxyError,
	}
}
