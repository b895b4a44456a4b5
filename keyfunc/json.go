package keyfunc

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// JSONField keys by the [Account] named in a JSON body, which it leaves intact
// for the handler. The path leads through nested objects: JSONField("user",
// "email"). Like encoding/json, it matches names in any letter case, and it
// ignores Content-Type, as most handlers do.
//
// The key is [Ambiguous] if the field appears with different accounts or is not
// a string, number or null, or if the body is compressed, is over 64 KiB, or
// starts an object that is malformed or has over 100 members.
func JSONField(path ...string) Func {
	path = slices.Clone(path)
	return func(r *http.Request) string {
		body, ok := peekBody(r)
		if !ok {
			return Ambiguous
		}
		var found candidates
		found.addJSON(bytes.TrimPrefix(body, []byte("\uFEFF")), path)
		return found.key()
	}
}

// maxMembers bounds the work that one body can cause. No login has so many.
const maxMembers = 100

// addJSON adds every value at the end of path, duplicates included, which is
// why it cannot unmarshal into a map or a struct.
func (c *candidates) addJSON(value []byte, path []string) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	token, _ := decoder.Token() // an error leaves nil: not JSON, so no account
	if len(path) == 0 {
		switch name := token.(type) {
		case string:
			c.add(name)
		case json.Number:
			c.add(string(name))
		case nil:
			c.add("")
		default:
			c.ambiguous = true
		}
		return
	}
	if token != json.Delim('{') {
		return
	}
	var member json.RawMessage
	for decoder.More() {
		if c.members++; c.members > maxMembers {
			c.ambiguous = true
			return
		}
		token, err := decoder.Token()
		name, named := token.(string)
		if err != nil || !named || decoder.Decode(&member) != nil {
			c.ambiguous = true
			return
		}
		if strings.EqualFold(name, path[0]) {
			c.addJSON(member, path[1:])
		}
	}
	if _, err := decoder.Token(); err != nil { // the closing brace
		c.ambiguous = true
	}
}
