package main

import (
	"fmt"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

// vmState is what a test can change about a VM. Zero fields change nothing.
type vmState struct {
	Power       types.VirtualMachinePowerState
	Connection  types.VirtualMachineConnectionState
	Role        string
	Annotation  string
	Guest       *guest
	ExtraConfig map[string]string
}

type guest struct {
	HostName string
	NICs     []nic
}

type nic struct {
	Network        string
	DeviceConfigID int32
	Addresses      []struct{ IP, State string }
}

type changeList []types.PropertyChange

// set assigns a property, or unsets it if the value is empty.
func (list *changeList) set(path string, value any) {
	if value == "" {
		value = nil
	}
	*list = append(*list, types.PropertyChange{Name: path, Val: value})
}

func (list *changeList) setWithSummary(path string, value any) {
	list.set(path, value)
	list.set("summary."+path, value)
}

func (s vmState) options() (options []types.BaseOptionValue) {
	for key, value := range s.ExtraConfig {
		options = append(options, &types.OptionValue{Key: key, Value: value})
	}
	return options
}

func (s vmState) changes() (list changeList) {
	if s.Power != "" {
		list.setWithSummary("runtime.powerState", s.Power)
	}
	if s.Connection != "" {
		list.setWithSummary("runtime.connectionState", s.Connection)
	}
	if s.Guest != nil {
		s.Guest.addTo(&list)
	}
	switch s.Role {
	case "template":
		list.setWithSummary("config.template", true)
		list.set("resourcePool", nil)
	case "ftSecondary":
		// The simulator cannot assign config.ftInfo.role, so watchers of only that leaf hear nothing.
		list.set("config.ftInfo", &types.FaultToleranceSecondaryConfigInfo{
			FaultToleranceConfigInfo: types.FaultToleranceConfigInfo{Role: 2},
		})
	case "placeholder":
		list.set("config.managedBy.extensionKey", "com.vmware.vcDr")
		list.set("config.managedBy.type", "placeholderVm")
	}
	return list
}

func (g guest) addTo(list *changeList) {
	var reported []types.GuestNicInfo
	primary := ""
	for position, nic := range g.NICs {
		reported = append(reported, nic.info(position))
		if primary == "" && len(nic.Addresses) > 0 {
			primary = nic.Addresses[0].IP
		}
	}
	tools := types.VirtualMachineToolsRunningStatusGuestToolsRunning
	if g.HostName == "" && reported == nil {
		tools = types.VirtualMachineToolsRunningStatusGuestToolsNotRunning
	}
	list.setWithSummary("guest.toolsRunningStatus", string(tools))
	list.setWithSummary("guest.hostName", g.HostName)
	list.setWithSummary("guest.ipAddress", primary)
	if reported == nil {
		list.set("guest.net", nil)
	} else {
		list.set("guest.net", reported)
	}
}

func (n nic) info(position int) types.GuestNicInfo {
	info := types.GuestNicInfo{
		Network:        n.Network,
		DeviceConfigId: n.DeviceConfigID,
		MacAddress:     fmt.Sprintf("00:50:56:00:00:%02x", position),
		Connected:      true,
		IpConfig:       &types.NetIpConfigInfo{},
	}
	for _, address := range n.Addresses {
		detail := types.NetIpConfigInfoIpAddress{IpAddress: address.IP, State: address.State, PrefixLength: 24}
		if strings.Contains(address.IP, ":") {
			detail.PrefixLength = 64
		}
		info.IpAddress = append(info.IpAddress, address.IP)
		info.IpConfig.IpAddress = append(info.IpConfig.IpAddress, detail)
	}
	return info
}
