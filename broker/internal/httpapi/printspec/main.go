// Command printspec prints the JSON API's OpenAPI description, against which the console's scripts are type-checked.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/ikada-io/ikada/broker/internal/httpapi"
)

func main() {
	if err := json.NewEncoder(os.Stdout).Encode(httpapi.Describe()); err != nil {
		log.Fatal(err)
	}
}
