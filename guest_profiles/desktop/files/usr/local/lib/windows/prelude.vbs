' Runs before a sample's VBScript, and adds what Wine's script host lacks. script_hosts.py points the sample here.
Dim FullName__, Name__

' ADODB.Stream, whose content is a string with one character for each byte.
Class Stream__
  Public Type
  Public Mode
  Public Position
  Public Charset
  Public Content

  Public Sub Open()
  End Sub

  Public Sub Close()
  End Sub

  Public Sub WriteText(text)
    Content = Content & text
  End Sub

  Public Function ReadText()
    ReadText = Content
  End Function

  Public Sub Write(bytes)
    Dim node, digits, characters(), at
    Set node = WScript.CreateObject("MSXML2.DOMDocument").createElement("a")
    node.dataType = "bin.hex"
    node.nodeTypedValue = Copy(bytes)
    digits = node.text
    ReDim characters(Len(digits) \ 2)
    For at = 0 To Len(digits) \ 2 - 1
      characters(at) = Chr(16 * Digit(Mid(digits, 2 * at + 1, 1)) + Digit(Mid(digits, 2 * at + 2, 1)))
    Next
    Content = Content & Joined(characters, 0, Len(digits) \ 2 - 1)
  End Sub

  ' Wine would hand a variable over by reference, which the node does not take.
  Private Function Copy(value)
    Copy = value
  End Function

  Private Function Digit(character)
    Digit = InStr("0123456789abcdef", LCase(character)) - 1
  End Function

  ' By halves, since adding one character at a time copies all the others.
  Private Function Joined(parts, first, last)
    If first >= last Then
      Joined = parts(first)
    Else
      Joined = Joined(parts, first, (first + last) \ 2) & Joined(parts, (first + last) \ 2 + 1, last)
    End If
  End Function

  Public Sub SaveToFile(path, how)
    Dim file
    Set file = CreateObject("Scripting.FileSystemObject").CreateTextFile(path, True, False)
    file.Write Content
    file.Close
  End Sub
End Class

Function Make__(name)
  If LCase(Left(name, 12)) = "adodb.stream" Then
    Set Make__ = New Stream__
  Else
    Set Make__ = WScript.CreateObject(name)
  End If
End Function

' Wine's leaves a NUL after each text that it expands, and so cuts short every path that is made from one.
Function Expand__(text)
  Dim expanded
  expanded = CreateObject("WScript.Shell").ExpandEnvironmentStrings(text)
  If Right(expanded, 1) = Chr(0) Then expanded = Left(expanded, Len(expanded) - 1)
  Expand__ = expanded
End Function

' The code runs as a script of its own, and so without its caller's variables.
Function Execute__(code)
  Dim files, path, file
  Set files = CreateObject("Scripting.FileSystemObject")
  path = "Z:\run\stand-ins\" & files.GetTempName() & ".vbs"
  Set file = files.CreateTextFile(path, True, True)
  file.Write code
  file.Close
  CreateObject("WScript.Shell").Run "wscript.exe " & path, 0, True
End Function

Sub Sleep__(milliseconds)
End Sub

Sub Move__(x, y)
End Sub

Sub Close__()
End Sub
