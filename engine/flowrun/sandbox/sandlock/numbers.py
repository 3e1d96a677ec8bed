"""The numbers of system calls on this machine."""

from flowrun.sandbox.sandlock.kernel import IS_X86

# The name, its number on x86-64, and that on arm64 if it has one.
_TABLE = """
access:21: acct:163:89 add_key:248:217 bind:49:200 bpf:321:280 chdir:80:49 chmod:90: chown:92: chroot:161:51
clone:56:220 clone3:435:435 connect:42:203 creat:85: delete_module:176:106 execve:59:221 execveat:322:281
faccessat:269:48 faccessat2:439:439 fanotify_init:300:262 fchmod:91:52 fchmodat:268:53 fchown:93:55
fchownat:260:54 fcntl:72:25 finit_module:313:273 flock:73:32
fremovexattr:199:16 fsetxattr:190:7 futimesat:261: getcwd:79:17
getdents:78: getdents64:217:61 getpeername:52:205 getsockname:51:204 getxattr:191:8 init_module:175:105
inotify_add_watch:254:27 io_uring_enter:426:426 io_uring_register:427:427 io_uring_setup:425:425 ioctl:16:29
ioperm:173: iopl:172: kexec_load:246:104 keyctl:250:219 lchown:94: lgetxattr:192:9 link:86: linkat:265:37
listen:50:201 listxattr:194:11 llistxattr:195:12 lookup_dcookie:212:18 lremovexattr:198:15 lsetxattr:189:6
lstat:6: mkdir:83: mkdirat:258:34 mknod:133: mknodat:259:33 mount:165:40 mq_open:240:180 mq_unlink:241:181
msgctl:71:187 msgget:68:186 msgrcv:70:188 msgsnd:69:189 name_to_handle_at:303:264 newfstatat:262:79
nfsservctl:180:42 open:2: open_by_handle_at:304:265 open_tree:428:428 openat:257:56 openat2:437:437
perf_event_open:298:241 personality:135:92 pidfd_getfd:438:438 pivot_root:155:41 prctl:157:167
process_vm_readv:310:270 process_vm_writev:311:271 ptrace:101:117 quotactl:179:60 quotactl_fd:443:443
readlink:89: readlinkat:267:78 reboot:169:142 removexattr:197:14 rename:82: renameat:264:38
renameat2:316:276 request_key:249:218 rmdir:84: rt_sigaction:13:134 seccomp:317:277 semctl:66:191
semget:64:190 semop:65:193 semtimedop:220:192 sendmmsg:307:269 sendmsg:46:211 sendto:44:206
setdomainname:171:162 sethostname:170:161 setns:308:268 setxattr:188:5 shmat:30:196 shmctl:31:195
shmdt:67:197 shmget:29:194 socket:41:198 socketpair:53:199 stat:4: statfs:137:43 statx:332:291
swapoff:168:225 swapon:167:224 symlink:88: symlinkat:266:36 syslog:103:116 truncate:76:45 umount2:166:39
unlink:87: unlinkat:263:35 unshare:272:97 userfaultfd:323:282 utime:132: utimensat:280:88 utimes:235:
"""
NUMBERS = {
    row[0]: int(number) for word in _TABLE.split() if (number := (row := word.split(":"))[1 if IS_X86 else 2])
}
