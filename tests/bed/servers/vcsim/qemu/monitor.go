package qemu

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"
)

// monitorTimeout is generous, since an emulator on a busy machine answers late.
const monitorTimeout = time.Minute

type arguments = map[string]any

// execute runs one QMP command, on a connection of its own.
func execute(socket, command string, with arguments) error {
	connection, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer connection.Close()
	if err := connection.SetDeadline(time.Now().Add(monitorTimeout)); err != nil {
		return err
	}
	requests, replies := json.NewEncoder(connection), json.NewDecoder(connection)
	for _, request := range []arguments{{"execute": "qmp_capabilities"}, {"execute": command, "arguments": with}} {
		if err := requests.Encode(request); err != nil {
			return err
		}
		if err := awaitReply(replies); err != nil {
			return fmt.Errorf("%s: %w", request["execute"], err)
		}
	}
	return nil
}

// awaitReply skips the greeting and any events.
func awaitReply(replies *json.Decoder) error {
	for {
		var message struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := replies.Decode(&message); {
		case err != nil:
			return err
		case message.Error != nil:
			return errors.New(message.Error.Desc)
		case message.Return != nil:
			return nil
		}
	}
}
