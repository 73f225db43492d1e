package serve_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/inlay/inlay/serve"
)

func Example() {
	models, err := serve.Open(context.Background(), "../models/digits.onnx", serve.Options{Batching: map[string]serve.Batching{"digits": {Rows: 32}}})
	if err != nil {
		log.Fatal(err)
	}
	defer models.Close()
	server := httptest.NewServer(models)
	defer server.Close()

	response, err := http.Get(server.URL + "/v2/models/digits/ready")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	fmt.Println(string(answer))
	// Output: {"name":"digits","ready":true}
}
