// Command demo floods the example shop, without scupper and then with it, and
// prints what each kind of user got. All traffic stays on loopback.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/load"
	"github.com/scupper-go/scupper/keyfunc"
)

const (
	runLength = troubleStart + 3*time.Second
	patience  = 500 * time.Millisecond
)

func main() {
	for _, s := range scenes {
		if err := s.play(os.Stdout, runLength); err != nil {
			log.Fatal(err)
		}
	}
}

// play runs the takes side by side. The shop mostly waits on its database, so they
// do not compete for the CPU.
func (s *scene) play(out io.Writer, length time.Duration) error {
	fmt.Fprintf(out, "\n%s\n%s Users give up after %v.\n", s.title, s.story, patience)
	results, done := make([]map[string]load.Samples, len(s.takes)), make(chan error, len(s.takes))
	for i, take := range s.takes {
		go func() {
			var err error
			results[i], err = s.run(take.config, length)
			done <- err
		}()
	}
	for running := len(s.takes); running > 0; {
		select {
		case err := <-done:
			if running--; err != nil {
				return err
			}
		case <-time.After(100 * time.Millisecond):
			fmt.Fprint(out, ".")
		}
	}
	for i, take := range s.takes {
		fmt.Fprintf(out, "\n%-24s %8s %8s %8s %10s %8s\n", take.title, "requests", "served", "refused", "failed", "p99")
		for _, group := range s.groups {
			samples, p99 := results[i][group.Name].Between(troubleStart, length), "-"
			if latency := samples.Quantile(0.99); latency > 0 {
				p99 = fmt.Sprintf("%d ms", latency.Milliseconds())
			}
			failed := samples.Percent(func(s load.Sample) bool { return !s.Served() && !s.Refused() })
			fmt.Fprintf(out, "  %-22s %8d %7.1f%% %7.1f%% %9.1f%% %8s\n",
				group.Name, len(samples), samples.Percent(load.Sample.Served), samples.Percent(load.Sample.Refused), failed, p99)
		}
	}
	return nil
}

// run opens a shop and sends the groups at it.
func (s *scene) run(config service.Config, length time.Duration) (map[string]load.Samples, error) {
	// Every user is on loopback, so each gives an address as a proxy would.
	config.Proxies = keyfunc.Proxies{Header: "X-Forwarded-For", Trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	config.Password, config.Secret, config.Logger = "unused", secret, slog.New(slog.DiscardHandler)
	recommender := new(service.Recommender)
	dependency := httptest.NewServer(recommender)
	defer dependency.Close()
	config.Recommender = dependency.URL
	shop, err := service.New(config)
	if err != nil {
		return nil, err
	}
	defer shop.Close()
	if s.fault != nil {
		defer time.AfterFunc(troubleStart, func() { s.fault(shop, recommender) }).Stop()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() { _ = shop.Public.Serve(listener) }() // until closed
	defer shop.Public.Close()
	return load.Run(context.Background(), load.Plan{Addr: listener.Addr().String(), Length: length, Deadline: patience, Groups: s.groups})
}
