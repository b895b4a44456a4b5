package wiretest

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

const (
	grpc    = "application/grpc+proto"
	web     = "application/grpc-web+proto"
	connect = "application/connect+json"

	method = "/shop.v1.OrderFulfilmentService/GetV2"

	ok, deadlineExceeded, notFound, unimplemented, internal, unavailable = 0, 4, 5, 12, 13, 14
)

var connectNames = map[int]string{
	deadlineExceeded: "deadline_exceeded", notFound: "not_found", unimplemented: "unimplemented", internal: "internal", unavailable: "unavailable",
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func frame(flags byte, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(payload)))) + payload
}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func send(w http.ResponseWriter, data string) {
	_, _ = io.WriteString(w, data)
	w.(http.Flusher).Flush()
}

func endStream(code int) string {
	if code == ok {
		return "{}"
	}
	return `{"metadata":{"code":["ok"]},"error":{"message":"no","code":"` + connectNames[code] + `"}}`
}

// A style is one of the ways in which servers end a call.
type style struct {
	contentType string
	end         func(w http.ResponseWriter, code int)
}

var styles = map[string]style{
	"declared trailers": {grpc, func(w http.ResponseWriter, code int) {
		w.Header().Set("Trailer", "Grpc-Status")
		send(w, "")
		w.Header().Set("Grpc-Status", strconv.Itoa(code))
	}},
	"prefixed trailers": {grpc, func(w http.ResponseWriter, code int) {
		send(w, frame(0, "reply"))
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", strconv.Itoa(code))
	}},
	"trailers only": {grpc, func(w http.ResponseWriter, code int) {
		w.Header().Set("Grpc-Status", strconv.Itoa(code))
		w.WriteHeader(http.StatusOK)
	}},
	"nothing written": {grpc, func(w http.ResponseWriter, code int) { w.Header().Set("Grpc-Status", strconv.Itoa(code)) }},
	"web": {web, func(w http.ResponseWriter, code int) {
		send(w, frame(0, "reply")+frame(0x80, "grpc-message: no\r\ngrpc-status: "+strconv.Itoa(code)+"\r\n"))
	}},
	"connect, byte by byte": {connect, func(w http.ResponseWriter, code int) {
		for _, b := range []byte(frame(0, "") + frame(2, endStream(code))) {
			_, _ = w.Write([]byte{b})
		}
	}},
	"connect, compressed": {connect, func(w http.ResponseWriter, code int) { send(w, frame(3, zipped(endStream(code)))) }},
}

// answering ends every call with a code.
func (s style) answering(code int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", s.contentType)
		s.end(w, code)
	})
}

// site is a server that speaks HTTP/2 without TLS, and its client.
type site struct {
	url       string
	transport http.RoundTripper
}

func serve(t *testing.T, handler http.Handler) site {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	server, transport := httptest.NewUnstartedServer(handler), &http.Transport{Protocols: &protocols}
	server.Config.Protocols = &protocols
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(transport.CloseIdleConnections)
	return site{server.URL, transport}
}

func (s site) proxy() *httputil.ReverseProxy {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.url)))
	proxy.Transport = s.transport
	return proxy
}

// answer is a response that has been read to its end.
type answer struct {
	*http.Response
	body string
}

// call sends one message. The headers are names and values in turn.
func (s site) call(path, contentType string, headers ...string) (answer, error) {
	return s.post(path, contentType, strings.NewReader(frame(0, "request")), headers...)
}

func (s site) post(path, contentType string, body io.Reader, headers ...string) (answer, error) {
	r := must(http.NewRequest(http.MethodPost, s.url+path, body))
	r.Header.Set("Content-Type", contentType)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.transport.RoundTrip(r)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	read, err := io.ReadAll(response.Body)
	return answer{response, string(read)}, err
}

func (a answer) refused() bool { return a.Header.Get("Grpc-Retry-Pushback-Ms") != "" }

// refusals makes n calls, and counts those that a guard on either side refused.
func (s site) refusals(n int, path, contentType string) (refused int) {
	for range n {
		if a, err := s.call(path, contentType); err != nil || a.refused() {
			refused++
		}
	}
	return refused
}
