package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// order is an operator's request. An action fills in the setting, which is safe to log.
type order struct {
	setting
	fields map[string]string
	member *member
	lasts  time.Duration
	undo   bool
	jobs   int // redriven or purged
}

// mistake is an error that is the operator's to mend.
type mistake string

func (m mistake) Error() string { return string(m) }

func invalid(format string, args ...any) error { return mistake(fmt.Sprintf(format, args...)) }

// maxBody allows for a webhook that lists many alerts.
const maxBody = 1 << 20

func (c *Console) readOrder(w http.ResponseWriter, r *http.Request, name string, a action) (*order, error) {
	values, resolved, err := readValues(w, r)
	if err != nil {
		return nil, err
	}
	o := &order{fields: map[string]string{}, undo: resolved || r.Method == http.MethodDelete}
	for field, given := range values {
		field = strings.ToLower(strings.TrimSpace(field))
		if field != "guard" && !slices.Contains(a.fields, field) {
			return nil, invalid("%s takes guard, %s, and no other field", name, strings.Join(a.fields, ", "))
		}
		if _, twice := o.fields[field]; twice || len(given) > 1 {
			return nil, invalid("%s is given twice", field)
		}
		o.fields[field] = strings.TrimSpace(given[0])
	}
	if o.member, err = c.pickMember(o.fields["guard"], a.kind); err != nil {
		return nil, err
	}
	o.Action, o.Guard = name, o.member.name
	o.lasts, err = parseDuration(cmp.Or(o.fields["for"], "1h"))
	return o, err
}

// readValues gathers fields from the query and from a form or JSON body. Alertmanager's
// body has none of ours, and says only whether the alert is resolved.
func readValues(w http.ResponseWriter, r *http.Request) (values url.Values, resolved bool, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return nil, false, invalid("the body: %v", err)
	}
	text := r.URL.RawQuery
	var object map[string]json.RawMessage
	if body = bytes.TrimSpace(body); !bytes.HasPrefix(body, []byte("{")) {
		text += "&" + string(body)
	} else if err := json.Unmarshal(body, &object); err != nil {
		return nil, false, invalid("the body is not JSON: %v", err)
	}
	if values, err = url.ParseQuery(text); err != nil {
		return nil, false, invalid("the fields are not URL-encoded")
	}
	if object["alerts"] != nil {
		return values, string(object["status"]) == `"resolved"`, nil
	}
	for field, raw := range object {
		value := string(raw) // of a number or a boolean
		_ = json.Unmarshal(raw, &value)
		values.Add(field, value)
	}
	return values, false, nil
}

func (c *Console) pickMember(given, kind string) (*member, error) {
	var names []string
	for _, m := range c.all() {
		if m.kind == kind || kind == "" && m.guard != nil {
			names = append(names, m.name)
		}
	}
	name, err := pick("guard", given, names)
	return c.member(name), err
}

// pick returns the name that was meant, in any letter case. If there is only one, it need
// not be given.
func pick(field, given string, names []string) (string, error) {
	if slices.Contains(names, given) {
		return given, nil
	}
	like := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return given != "" && !strings.EqualFold(name, given) })
	if len(like) != 1 {
		return "", invalid("%s is %.80q, must be one of %q", field, given, names)
	}
	return like[0], nil
}

var unitSpellings = strings.NewReplacer(
	" ", "", "seconds", "s", "second", "s", "secs", "s", "sec", "s", "minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"hours", "h", "hour", "h", "hrs", "h", "hr", "h", "days", "d", "day", "d")

func parseDuration(given string) (time.Duration, error) {
	text := unitSpellings.Replace(strings.ToLower(given))
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseFloat(days, 64); err == nil {
			text = fmt.Sprintf("%fh", 24*n)
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second || d > store.MaxTTL {
		return 0, invalid("for is %.80q, must be a time from 1s to 366d, such as 30m", given)
	}
	return d, nil
}

// client returns the key that the order names, if it gives that away, and the key's hash.
func (o *order) client() (key, hash string, err error) {
	given := slices.DeleteFunc(slices.Clone(clientFields), func(field string) bool { return o.fields[field] == "" })
	if len(given) != 1 {
		return "", "", invalid("give exactly one of %s", strings.Join(clientFields, ", "))
	}
	switch key = o.fields[given[0]]; given[0] {
	case "hash":
		if len(key) != digest.Len {
			return "", "", invalid("hash must have %d characters, as in the console and the log", digest.Len)
		}
		return "", key, nil
	case "secret":
		key = keyfunc.Hash(key)
	case "account":
		key = keyfunc.Account(key)
	default:
		if addr, err := netip.ParseAddr(strings.Trim(key, "[]")); err == nil { // an IPv6 client's key is its /64
			key = keyfunc.Peer()(&http.Request{RemoteAddr: netip.AddrPortFrom(addr, 1).String()})
		} else if prefix, err := netip.ParsePrefix(key); err == nil && prefix.Addr().Is4() {
			return "", "", invalid("key is a network, and must be one IPv4 address")
		} else if err == nil {
			key = prefix.Masked().String()
		}
	}
	return key, digest.Of(key), nil
}
