//! The value of a Node's instance-type label.
//!
//! Selectors match on it, so it is exactly upstream's, down to the guest ids that upstream does
//! not know.

/// Guest ids that are a stem followed by one of the suffixes.
struct Group {
    suffixes: &'static [&'static str],
    /// Stems that are their system's name.
    stems: &'static [&'static str],
    /// Stems with the name that stands for them.
    renamed: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
const GROUPS: &[Group] = &[
    Group {
        suffixes: &["Guest", "_64Guest"],
        stems: &[
            "asianux3", "asianux4", "centos6", "centos7", "debian4", "debian5", "debian6", "debian7",
            "debian8", "debian9", "debian10", "oracleLinux6", "oracleLinux7", "rhel3", "rhel4", "rhel5",
            "rhel6", "rhel7", "sles10", "sles11", "sles12", "solaris10",
        ],
        renamed: &[
            ("darwin10", "darwin"), ("darwin11", "darwin"), ("windows7", "win7"), ("windows8", "win8"),
            ("windows9", "win10"),
        ],
    },
    Group {
        suffixes: &["_64Guest"],
        stems: &["asianux5", "asianux7", "rhel8", "rhel9", "rhel10", "solaris11"],
        renamed: &[
            ("darwin12", "darwin"), ("darwin13", "darwin"), ("darwin14", "darwin"), ("darwin15", "darwin"),
            ("darwin16", "darwin"),
        ],
    },
    Group {
        suffixes: &["Guest", "64Guest"],
        stems: &[
            "darwin", "fedora", "freebsd", "mandriva", "opensuse", "oracleLinux", "suse", "ubuntu",
        ],
        renamed: &[
            ("turboLinux", "turbolinux"), ("otherLinux", "linux"), ("other24xLinux", "linux"),
            ("other26xLinux", "linux"), ("other3xLinux", "linux"), ("winLonghorn", "winlonghorn"),
            ("winNetDatacenter", "winnetdatacenter"), ("winNetEnterprise", "winnetenterprise"),
            ("winNetStandard", "winnetstandard"), ("winVista", "winvista"), ("winXPPro", "winxppro"),
        ],
    },
    Group {
        suffixes: &["64Guest"],
        stems: &["coreos"],
        renamed: &[
            ("vmwarePhoton", "photon"), ("windows7Server", "win7server"), ("windows8Server", "win8server"),
            ("windows9Server", "win10server"),
        ],
    },
    Group {
        suffixes: &["Guest"],
        stems: &[
            "centos", "centos64", "sles", "sles64", "dos", "eComStation", "eComStation2", "mandrake",
            "netware4", "netware5", "netware6", "nld9", "oes", "openServer5", "openServer6", "os2", "rhel2",
            "sjds", "solaris6", "solaris7", "solaris8", "solaris9", "vmkernel", "vmkernel5", "vmkernel6",
            "vmkernel65", "win31", "win95", "win98",
        ],
        renamed: &[
            ("genericLinux", "linux"), ("redhat", "rhel"), ("unixWare7", "unixware7"),
            ("win2000AdvServ", "win2000advserv"), ("win2000Pro", "win2000pro"),
            ("win2000Serv", "win2000serv"), ("windowsHyperV", "windowshyperv"), ("winMe", "winme"),
            ("winNetBusiness", "winnetbusiness"), ("winNetWeb", "winnetweb"), ("winNT", "winnt"),
            ("winXPHome", "winxphome"),
        ],
    },
    Group {
        suffixes: &["Guest", "Guest64"],
        stems: &["other"],
        renamed: &[],
    },
];

pub(super) fn instance_type(cpus: u32, memory_mib: u64, guest_id: &str) -> String {
    let system = GROUPS.iter().find_map(|group| group.system(guest_id)).unwrap_or("unknown");
    format!("vsphere-vm.cpu-{cpus}.mem-{}gb.os-{system}", memory_mib / 1024)
}

impl Group {
    fn system(&self, guest_id: &str) -> Option<&'static str> {
        let mut systems = self.stems.iter().map(|stem| (*stem, *stem)).chain(self.renamed.iter().copied());
        let is_stem = |stem| guest_id.strip_prefix(stem).is_some_and(|rest| self.suffixes.contains(&rest));
        systems.find(|(stem, _)| is_stem(*stem)).map(|(_, system)| system)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system(guest_id: &str) -> String {
        instance_type(1, 1024, guest_id).replace("vsphere-vm.cpu-1.mem-1gb.os-", "")
    }

    #[test]
    fn memory_is_rounded_down_to_whole_gibibytes() {
        assert_eq!(instance_type(4, 9215, "ubuntu64Guest"), "vsphere-vm.cpu-4.mem-8gb.os-ubuntu");
        assert_eq!(instance_type(1, 512, "ubuntuGuest"), "vsphere-vm.cpu-1.mem-0gb.os-ubuntu");
    }

    #[test]
    fn a_guest_id_names_its_system() {
        for (guest_id, expected) in [
            ("centos7_64Guest", "centos7"),
            ("centos64Guest", "centos64"),
            ("rhel10_64Guest", "rhel10"),
            ("windows9_64Guest", "win10"),
            ("other3xLinux64Guest", "linux"),
            ("vmwarePhoton64Guest", "photon"),
            ("redhatGuest", "rhel"),
            ("otherGuest64", "other"),
        ] {
            assert_eq!(system(guest_id), expected, "{guest_id}");
        }
    }

    #[test]
    fn only_an_exact_match_counts() {
        for guest_id in ["other5xLinux64Guest", "windows2019srv_64Guest", "rhel8Guest", "Ubuntu64Guest", ""] {
            assert_eq!(system(guest_id), "unknown", "{guest_id}");
        }
    }
}
