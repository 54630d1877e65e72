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
    Dim node, digits, piece, at
    Set node = WScript.CreateObject("MSXML2.DOMDocument").createElement("a")
    node.dataType = "bin.hex"
    node.nodeTypedValue = Copy(bytes)
    digits = node.text
    piece = ""
    For at = 1 To Len(digits) Step 2
      piece = piece & Chr(16 * Digit(Mid(digits, at, 1)) + Digit(Mid(digits, at + 1, 1)))
      If Len(piece) = 2048 Or at + 1 = Len(digits) Then
        Content = Content & piece
        piece = ""
      End If
    Next
  End Sub

  ' Wine would hand a variable over by reference, which the node does not take.
  Private Function Copy(value)
    Copy = value
  End Function

  Private Function Digit(character)
    Digit = InStr("0123456789abcdef", LCase(character)) - 1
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
