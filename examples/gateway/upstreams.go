package main

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// upstreams holds the server for each prefix of a path. A prefix ends in a slash.
type upstreams map[string]*url.URL

// add takes PREFIX=URL.
func (u upstreams) add(text string) error {
	prefix, address, _ := strings.Cut(text, "=")
	prefix = strings.TrimSpace(prefix)
	if !strings.HasPrefix(prefix, "/") || strings.ContainsAny(prefix, "{}% \t") {
		return errors.New("must begin with a plain path, as in /api/=http://127.0.0.1:9000")
	}
	target, err := url.Parse(strings.TrimSpace(address))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return errors.New("must end with an http or https URL, as in /api/=http://127.0.0.1:9000")
	}
	prefix = strings.TrimSuffix(path.Clean(prefix), "/") + "/"
	if u[prefix] != nil {
		return fmt.Errorf("%s has an upstream already", prefix)
	}
	u[prefix] = target
	return nil
}
