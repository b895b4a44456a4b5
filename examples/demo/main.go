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
	"net/netip"
	"os"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/load"
	"github.com/scupper-go/scupper/keyfunc"
)

const (
	runLength = 4 * time.Second
	patience  = 500 * time.Millisecond
)

func main() {
	for _, s := range scenes {
		if err := s.play(os.Stdout, runLength); err != nil {
			log.Fatal(err)
		}
	}
}

func (s *scene) play(out io.Writer, length time.Duration) error {
	fmt.Fprintf(out, "\n%s\n%s Users give up after %v.\n", s.title, s.story, patience)
	for _, take := range s.takes {
		fmt.Fprintf(out, "\n%s ", take.title)
		results, err := run(out, take.config, s.groups, length)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "\n  %-12s %8s %8s %8s %10s %8s\n", "", "requests", "served", "refused", "timed out", "p99")
		for _, group := range s.groups {
			samples, p99 := results[group.Name], "-"
			if latency := samples.Quantile(0.99); latency > 0 {
				p99 = fmt.Sprintf("%d ms", latency.Milliseconds())
			}
			late := samples.Percent(func(s load.Sample) bool { return !s.Served() && !s.Refused() })
			fmt.Fprintf(out, "  %-12s %8d %7.1f%% %7.1f%% %9.1f%% %8s\n",
				group.Name, len(samples), samples.Percent(load.Sample.Served), samples.Percent(load.Sample.Refused), late, p99)
		}
	}
	return nil
}

// run opens a shop and sends the groups at it, printing dots meanwhile.
func run(out io.Writer, config service.Config, groups []load.Group, length time.Duration) (map[string]load.Samples, error) {
	// Every user is on loopback, so each gives an address as a proxy would.
	config.Proxies = keyfunc.Proxies{Header: "X-Forwarded-For", Trusted: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	config.Password, config.Secret, config.Logger = "unused", secret, slog.New(slog.DiscardHandler)
	shop, err := service.New(config)
	if err != nil {
		return nil, err
	}
	defer shop.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() { _ = shop.Public.Serve(listener) }() // until closed
	defer shop.Public.Close()

	var results map[string]load.Samples
	done := make(chan error)
	go func() {
		var err error
		results, err = load.Run(context.Background(), load.Plan{Addr: listener.Addr().String(), Length: length, Deadline: patience, Groups: groups})
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return results, err
		case <-time.After(250 * time.Millisecond):
			fmt.Fprint(out, ".")
		}
	}
}
