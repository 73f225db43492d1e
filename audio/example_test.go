package audio_test

import (
	"fmt"
	"io"
	"log"

	"github.com/inlay/inlay/audio"
)

func ExampleReader_Resample() {
	file, err := audio.Open("speech.wav")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	speech, err := file.Resample(16000)
	if err != nil {
		log.Fatal(err)
	}
	samples := make([]float32, 30*speech.Rate())
	n, err := speech.Read(samples)
	if err != nil && err != io.EOF {
		log.Fatal(err)
	}
	fmt.Println(len(samples[:n]), "samples, of up to half a minute")
}
