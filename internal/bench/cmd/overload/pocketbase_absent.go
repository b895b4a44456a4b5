//go:build !pocketbase

package main

import (
	"errors"
	"net/http"
)

// PocketBase is slow to compile, so the tests leave it out.
func newPocketBase() (http.Handler, error) { return nil, errors.New("build with -tags pocketbase") }
