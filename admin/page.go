package admin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// servePage sends one document, under a policy that lets nothing else load or run in it.
func servePage(w http.ResponseWriter) {
	only := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; "+
		"form-action 'none'; style-src "+only(style)+"; script-src "+only(script))
	_, _ = io.WriteString(w, markup+"<style>"+style+"</style><script>"+script+"</script>") // fails only if the client has gone
}
