package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/scupper-go/scupper/internal/route"
)

// maxName is the most bytes in a key, such as a route's pattern.
const maxName = 1000

// A naming reads the name of a route, plan or host. It returns the name's tidy spelling,
// and an id that all its spellings share.
type naming func(text string) (name, id string, err error)

func (n naming) read(text string) (name, id string, err error) {
	if len(text) > maxName {
		return "", "", fmt.Errorf("the name %.30q is longer than %d bytes", text, maxName)
	}
	return n(text)
}

func routeNaming(text string) (name, id string, err error) {
	pattern, err := route.ParseName(text)
	return pattern.Text, pattern.ID, err
}

func planNaming(text string) (name, id string, err error) {
	name = planName(text)
	if name == "" {
		return "", "", errors.New("a plan needs a name")
	}
	return name, name, nil
}

var hostSyntax = regexp.MustCompile(`^[\pL\d_-]+(\.[\pL\d_-]+)*$`)

func hostNaming(text string) (name, id string, err error) {
	name = hostName(text)
	host, port := splitHost(name)
	_, notAddress := netip.ParseAddr(host)
	number, _ := strconv.ParseUint(port, 10, 16)
	badPort := port != "" && (number == 0 || strconv.FormatUint(number, 10) != port)
	if badPort || notAddress != nil && !hostSyntax.MatchString(host) {
		return "", "", fmt.Errorf(`%.60q must be %q or one host such as "api.example.com" or "db:8080", with no scheme, path or wildcard`, text, DefaultHost)
	}
	// A misspelt default would be a valid host that is never called.
	if _, distance := route.Nearest(name, DefaultHost); distance == 1 || distance == 2 {
		return "", "", fmt.Errorf("%q looks like a misspelling of %q; if it is a host, add its port", text, DefaultHost)
	}
	return name, name, nil
}

func planName(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// hostName returns the one spelling of a host and its optional port.
func hostName(text string) string {
	host, port := splitHost(strings.ToLower(strings.TrimSpace(text)))
	host = strings.TrimSuffix(host, ".")
	if port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}

// splitHost is like [net.SplitHostPort], but the port is optional.
func splitHost(text string) (host, port string) {
	if strings.Contains(text, ":") {
		if host, port, err := net.SplitHostPort(text); err == nil {
			return host, port
		}
	}
	return strings.Trim(text, "[]"), ""
}

// fold drops what people vary in a key or a word: letter case, spaces, hyphens and underscores.
func fold(text string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' || unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) {
			return -1
		}
		return unicode.ToLower(c)
	}, text)
}

// suggest names the valid word that is nearest to a wrong one, and then all of them.
func suggest(wrong string, valid ...string) string {
	nearest, _ := route.Nearest(fold(wrong[:min(len(wrong), maxName)]), valid...)
	return fmt.Sprintf("the nearest is %q (of %s)", nearest, strings.Join(valid, ", "))
}
