package service

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// hashRounds makes a login cost milliseconds of CPU, as a real one does.
const hashRounds = 20_000

// accounts is as little authentication as the example needs: any account name
// logs in with the one password, and sessions do not expire.
type accounts struct{ passwordHash, secret []byte }

// accountKey finds the verified account in a request's context.
type accountKey struct{}

func newAccounts(password string, secret []byte) (*accounts, error) {
	if password == "" || len(secret) == 0 {
		return nil, errors.New("service: Config.Password and Config.Secret are required")
	}
	hash, err := hashPassword(password, secret)
	return &accounts{hash, secret}, err
}

func hashPassword(password string, secret []byte) ([]byte, error) {
	salt := sha256.Sum256(secret)
	return pbkdf2.Key(sha256.New, password, salt[:], hashRounds, sha256.Size)
}

func (a *accounts) login(w http.ResponseWriter, r *http.Request) {
	var form struct{ Account, Password string }
	if json.NewDecoder(r.Body).Decode(&form) != nil || strings.TrimSpace(form.Account) == "" {
		http.Error(w, `send {"account": NAME, "password": PASSWORD}`, http.StatusBadRequest)
		return
	}
	hash, err := hashPassword(form.Password, a.secret)
	if err == nil && !hmac.Equal(hash, a.passwordHash) {
		http.Error(w, "wrong account or password", http.StatusUnauthorized)
		return
	}
	respond(w, r, map[string]string{"token": Token(a.secret, strings.ToLower(strings.TrimSpace(form.Account)))}, err)
}

// Token returns the session token that logging in to an account gives.
func Token(secret []byte, account string) string {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(account))
	return hex.EncodeToString([]byte(account)) + "." + hex.EncodeToString(mac.Sum(nil))
}

// verify returns the account that r is logged in to, or "".
func (a *accounts) verify(r *http.Request) string {
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	encoded, _, _ := strings.Cut(token, ".")
	account, _ := hex.DecodeString(encoded)
	if !hmac.Equal([]byte(token), []byte(Token(a.secret, string(account)))) {
		return ""
	}
	return string(account)
}

func (a *accounts) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		account := a.verify(r)
		if account == "" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "log in first", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), accountKey{}, account)))
	})
}

// operator checks the console's password.
func operator(password string) func(*http.Request) (string, bool) {
	if password == "" {
		return nil
	}
	return func(r *http.Request) (string, bool) {
		name, given, _ := r.BasicAuth()
		return name, subtle.ConstantTimeCompare([]byte(given), []byte(password)) == 1
	}
}
