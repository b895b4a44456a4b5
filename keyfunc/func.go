package keyfunc

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/scupper-go/scupper/internal/digest"
)

// Func returns a request's key, or "" if it is unknown.
type Func = func(*http.Request) string

// Ambiguous is the key of a request that the handler might take to mean someone
// else, such as a login that names two accounts. A rate limiter refuses it.
// [Join], [First], [Same] and [Secret] pass it on.
const Ambiguous = "\x00ambiguous"

// Hash returns the key that stands for a secret, as [Secret], [Bearer] and
// [Cookie] return it: 22 characters of its SHA-256. The hash has no key, so it
// hides a token but not a value short enough to guess.
func Hash(secret string) string {
	if secret == "" || secret == Ambiguous {
		return secret
	}
	return digest.Of(secret)
}

// Secret hashes the keys of f.
func Secret(f Func) Func {
	return func(r *http.Request) string { return Hash(f(r)) }
}

// Join combines keys, keeping the parts apart: ("a", "bc") is not ("ab", "c").
// The result is unknown only if every part is.
func Join(parts ...Func) Func {
	parts = slices.Clone(parts)
	return func(r *http.Request) string {
		var usual [128]byte
		joined, known := usual[:0], false
		for _, part := range parts {
			key := part(r)
			if key == Ambiguous {
				return Ambiguous
			}
			known = known || key != ""
			joined = strconv.AppendInt(joined, int64(len(key)), 10)
			joined = append(append(joined, ':'), key...)
		}
		if !known {
			return ""
		}
		return string(joined)
	}
}

// First returns the first key that is known. Keys from all but the first
// function are marked with its position, so that a user named "192.0.2.1" does
// not share a key with that address.
//
// The client chooses what it sends, and so which function answers. For an account
// that may be named in several places, use [Same].
func First(choices ...Func) Func {
	choices = slices.Clone(choices)
	return func(r *http.Request) string {
		for i, choice := range choices {
			switch key := choice(r); {
			case key == "":
			case key == Ambiguous, i == 0 && key[0] != '#':
				return key
			default:
				return "#" + strconv.Itoa(i) + ":" + key
			}
		}
		return ""
	}
}

// Same returns the key on which all the functions that know one agree, or else
// [Ambiguous]. It suits a login that takes either a form or JSON.
func Same(sources ...Func) Func {
	sources = slices.Clone(sources)
	return func(r *http.Request) (agreed string) {
		for _, source := range sources {
			if key := source(r); agreed == "" {
				agreed = key
			} else if key != "" && key != agreed {
				return Ambiguous
			}
		}
		return agreed
	}
}
